"""Compare finished searches by their confirmed winners, or the points of one grid with seeds."""

from collections.abc import Sequence
from pathlib import Path

from tuner.analysis.comparison import Contender, compare, of_search, refuse_other_protocols
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.model import Snapshot
from tuner.spec.fields import absolute
from tuner.support import command
from tuner.support.files import check_writable, nearby, to_json, write_text
from tuner.views import comparison, grid, paper
from tuner.views.terminal import Terminal


def _names(folders: Sequence[Folder], snapshots: Sequence[Snapshot]) -> list[str]:
    """A distinct label for each search: its name, or else its folder's name, or else its path."""
    for names in ([item.spec.name for item in snapshots], [folder.path.name for folder in folders]):
        if len(set(names)) == len(names):
            return names
    return [str(nearby(folder.path)) for folder in folders]


def _searches(folders: Sequence[Folder]) -> list[Contender]:
    if len({folder.path.resolve() for folder in folders}) < len(folders):
        raise BadInput("DIR: a folder is given twice")
    snapshots, contenders = [folder.read() for folder in folders], []
    for folder, name, snapshot in zip(folders, _names(folders, snapshots), snapshots, strict=True):
        try:
            contenders.append(of_search(name, snapshot))
        except BadInput as error:
            raise error.within(str(folder.path)) from None
    refuse_other_protocols(contenders)
    return contenders


def _points(folder: Folder) -> list[Contender]:
    if not (contenders := grid.contenders(folder.read())):
        raise BadInput(f"{folder.path}: is not a grid with several points and seeds. Add a second search to compare.")
    return contenders


def main() -> None:
    parser = command.parser("compare", __doc__)
    parser.add_argument("folders", metavar="DIR", nargs="+", help="the output folders of the searches")
    parser.add_argument(
        "--to", metavar="FOLDER", default="runs/comparison", help="where to write the files (default: %(default)s)"
    )
    arguments = parser.parse_args()
    if len(arguments.folders) > grid.MOST_POINTS:
        raise BadInput(f"DIR: at most {grid.MOST_POINTS} searches can be compared, not {len(arguments.folders)}")
    folders, to = [Folder(path) for path in arguments.folders], Path(absolute(arguments.to, Path.cwd()))
    check_writable(to, "--to")
    is_grid = len(folders) == 1
    contenders = _points(folders[0]) if is_grid else _searches(folders)
    compared, shown = compare(contenders, grid.MOST_POINTS), contenders[: grid.MOST_POINTS]
    notes = comparison.grid_notes(compared, len(contenders)) if is_grid else comparison.search_notes(compared)
    homes = folders * len(shown) if is_grid else folders
    stores = [home.store(item.snapshot.header) for item, home in zip(shown, homes, strict=True)]
    from tuner.views.report.compare_page import render

    tables, scope = comparison.tables(compared), comparison.scope(is_grid)
    files = {
        "compare.html": render(compared, shown, stores, notes, is_grid),
        "compare.json": to_json(compared.model_dump(mode="json") | {"notes": notes}),
        "compare.md": paper.markdown(tables, [scope, *notes]),
        "compare.tex": paper.latex(tables, [scope, *notes]),
    }
    with command.naming_a_full_disk(to):
        to.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_text(to / name, content)
    terminal = Terminal()
    for table in tables:
        terminal.show(table)
    terminal.say(comparison.headline(compared), "bold")
    terminal.say(scope)
    for note in notes:
        terminal.say(note, "yellow")
    terminal.say(f"Written to {nearby(to)}: {', '.join(files)}")


if __name__ == "__main__":
    command.finish(main)
