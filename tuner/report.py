"""Rebuild a search's report.html, also while the search runs."""

from tuner.record.folder import Folder
from tuner.support import command
from tuner.views.outputs import write_report


def main() -> None:
    parser = command.parser("report", __doc__)
    parser.add_argument("folder", metavar="DIR", help="the output folder of tuner.run or tuner.train")
    folder = Folder(parser.parse_args().folder)
    snapshot = folder.read()
    with command.naming_a_full_disk(folder.path):
        write_report(folder, snapshot, folder.store(snapshot.header))
    print(folder.report)


if __name__ == "__main__":
    command.finish(main)
