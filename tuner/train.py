"""Train a spec's baseline alone, without Ray. The same command continues it."""

from contextlib import nullcontext
from dataclasses import replace

from tuner.engine.group import torchrun
from tuner.engine.session import Options
from tuner.engine.single import train_baseline
from tuner.engine.upgrades import plan_and_folder
from tuner.spec.plan import Request
from tuner.support import command


def _train(request: Request, output: str | None, options: Options) -> None:
    plan, folder = plan_and_folder(request, "train", output)
    if torchrun.size():
        request = replace(request, overrides=(*request.overrides, *torchrun.overrides(plan)))
        plan, folder = plan_and_folder(request, "train", output)
    with command.naming_a_full_disk(folder.path):
        train_baseline(plan, folder, options)


def main() -> None:
    if torchrun.rank() > 0:
        torchrun.follow()
        return
    with torchrun.leading() if torchrun.size() > 1 else nullcontext():
        parser = command.parser("train", __doc__)
        command.add_spec_arguments(parser, "runs/<name>-train")
        arguments = parser.parse_args()
        request = Request(arguments.spec, tuple(arguments.set), baseline_only=True, trust_code=arguments.trust_code)
        _train(request, arguments.output, Options(arguments.accept_changes, arguments.retry_failed))


if __name__ == "__main__":
    command.finish(main)
