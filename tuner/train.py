"""Train a spec's baseline alone, without Ray. The same command continues it."""

from tuner.engine.session import Options
from tuner.engine.single import train_baseline
from tuner.engine.upgrades import plan_and_folder
from tuner.spec.plan import Request
from tuner.support import command


def main() -> None:
    parser = command.parser("train", __doc__)
    command.add_spec_arguments(parser, "runs/<name>-train")
    arguments = parser.parse_args()
    request = Request(arguments.spec, tuple(arguments.set), baseline_only=True, trust_code=arguments.trust_code)
    plan, folder = plan_and_folder(request, "train", arguments.output)
    with command.naming_a_full_disk(folder.path):
        train_baseline(plan, folder, Options(arguments.accept_changes, arguments.retry_failed))


if __name__ == "__main__":
    command.finish(main)
