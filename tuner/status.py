"""Show a search's progress, its best trials, its failures and the time left. It changes nothing."""

from tuner.record.folder import Folder
from tuner.support import command
from tuner.views import progress
from tuner.views.terminal import Terminal


def main() -> None:
    parser = command.parser("status", __doc__)
    parser.add_argument("folder", metavar="DIR", help="the output folder of tuner.run or tuner.train")
    folder = Folder(parser.parse_args().folder)
    is_running = folder.is_in_use()  # first, or a search that ends meanwhile would seem to have been interrupted
    snapshot = folder.read()
    Terminal().status(snapshot, progress.read(folder), is_running)


if __name__ == "__main__":
    command.finish(main)
