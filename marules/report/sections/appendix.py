"""The end of every report: the data notes, the glossary and the command that repeats the run."""

from typing import Any

from marules.config.command import Command
from marules.report.blocks import Block, Code, DefinitionList, Paragraph, Section
from marules.report.notes import group_notes
from marules.report.paths import remove_directories
from marules.report.sections.glossary import build_glossary
from marules.results import Run

_MAX_NOTES = 60
_MAX_UNMERGED_NOTES = 20
_HASH_LENGTH = 16


def build_appendix(run: Run[Any]) -> list[Section]:
    return [
        Section("Data notes", _list_notes(run)),
        build_glossary(run),
        Section("Repeat this run", _describe_repeat(run)),
    ]


def _list_notes(run: Run[Any]) -> list[Block]:
    study = run.metadata["study"]
    results = [run.portfolio, *run.assets] if run.portfolio else run.assets
    groups = group_notes(results, study)
    if len(groups) > _MAX_UNMERGED_NOTES:
        groups = group_notes(results, study, merge_similar=True)
    notes = [*(("Not run", remove_directories(failure["error"], study)) for failure in run.failures), *groups]
    if not notes:
        return [Paragraph("Nothing was dropped, adjusted or left out.")]
    blocks: list[Block]
    if run.failures or len(results) > 1:
        blocks = [DefinitionList("", notes[:_MAX_NOTES])]
    else:
        blocks = [Paragraph(text) for _, text in notes[:_MAX_NOTES]]
    if len(notes) > _MAX_NOTES:
        blocks.append(Paragraph(f"result.json has {len(notes) - _MAX_NOTES:,} more."))
    return blocks


def _describe_repeat(run: Run[Any]) -> list[Block]:
    metadata = run.metadata
    versions = ", ".join(f"{name} {version}" for name, version in metadata["versions"].items())
    provenance = DefinitionList("", [("Data hash", metadata["data_hash"][:_HASH_LENGTH]), ("Versions", versions)])
    if not (command := metadata["repeat"]):
        text = "This run was given Python objects, so no command repeats it. result.json holds its options."
        return [Paragraph(text), provenance]
    # A portfolio's report and a tear sheet are meant for other readers, so they name files without their directories.
    is_shared = run.portfolio or run.command == Command.EVALUATE
    if is_shared and (relative_command := remove_directories(command, metadata["study"])) != command:
        text = "Run it in a directory that holds these files. result.json has the command with the full paths."
        return [Code(relative_command), Paragraph(text), provenance]
    return [Code(command), provenance]
