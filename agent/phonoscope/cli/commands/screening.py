"""Commands that screen recordings."""

import sys
from collections import Counter
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from phonoscope.cli import options
from phonoscope.core import PhonoscopeError
from phonoscope.messages.result import NOT_A_DIAGNOSIS, Result, Task

_NEXT_STEPS = """\
To go on:
  {program} analyze FILE.wav     screen a recording
  {program} doctor               check the microphone, the room and the rest
  {program} run                  listen on the microphone (needs PortAudio: libportaudio2)
  {program} run --broker mqtt://localhost:1883     and publish over MQTT
"""


def analyze_command(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Audio files, or folders of them.")
    ] = None,
    manifest: Annotated[
        Path | None, Option(metavar="FILE.csv", help="A table with one recording a row.")
    ] = None,
    by: Annotated[
        Literal["file", "speaker", "voice"],
        Option(help="`speaker` pools each one's recordings; `voice` splits a conversation."),
    ] = "file",
    task: Annotated[Task | None, Option(case_sensitive=False, help="What was asked for.")] = None,
    text: Annotated[str | None, Option(help="The prompt. Implies --task reading.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="The language spoken.")] = None,
    first_language: options.FirstLanguage = None,
    sex: Annotated[
        Literal["F", "M"] | None,
        Option(case_sensitive=False, help="Chooses the voice's healthy ranges, and no verdict."),
    ] = None,
    age: Annotated[int | None, Option(min=1, max=120, help="In years, as for --sex.")] = None,
    subject: options.Subject = None,
    channel: Annotated[
        int | None, Option(min=1, metavar="N", help="Screen this channel alone. The left is 1.")
    ] = None,
    tier: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Screen only this tier's intervals, from the TextGrid, ELAN or RTTM file beside "
            "each recording.",
        ),
    ] = None,
    tier_label: Annotated[
        str | None, Option(metavar="TEXT", help="Only the tier's intervals with this label.")
    ] = None,
    tier_file: Annotated[
        Path | None, Option(metavar="FILE", help="The tier's file, if it has another name.")
    ] = None,
    compare: Annotated[
        bool,
        Option(
            "--compare",
            help="Say whether the speech has changed since the speaker's previous recording or "
            "session. List the earlier one first.",
        ),
    ] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a report to print.")
    ] = None,
    csv: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv",
            help="Write a table with one result a row. A stopped run then goes on where it was.",
        ),
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes. [default: each core]")] = None,
    norms: options.NormsFile = None,
    models: options.Models = None,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Screen recordings."""
    from phonoscope.audio.excerpt import Excerpt
    from phonoscope.batch import Failure
    from phonoscope.cli.summary import print_message, printable, progress_bar
    from phonoscope.config.loading import load_config
    from phonoscope.device.private_file import Kind, check_output
    from phonoscope.jobs import Job
    from phonoscope.pipeline.analyzer import Analyzer
    from phonoscope.study import Study
    from phonoscope.views.wording import outcome as outcome_of

    given = Job(
        Path(),
        task=task,
        text=text,
        language=language,
        subject=subject,
        first_language=first_language,
        sex=sex,
        age=str(age) if age else None,
        excerpt=Excerpt(channel=channel, tier=tier, tier_label=tier_label, tier_file=tier_file),
    )
    study = Study(paths or [], manifest, given, by=by, compare=compare)
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        # Also keeps `--report *.wav` from writing over the first recording.
        raise PhonoscopeError(f"{report}: --report needs an .html name in a folder that exists")
    check_output(report, Kind.REPORT, study.inputs())
    overrides = {"analysis.models": models and str(models), "analysis.norms": norms and str(norms)}
    analyzer = Analyzer(load_config(config, overrides).analysis)

    tally: Counter[str] = Counter()
    kept, not_screened = [], []
    try:
        with (
            progress_bar(len(study.jobs), wanted=not (as_json and sys.stdout.isatty())) as advance,
            closing(study.run(analyzer, csv=csv, workers=workers, on_file=advance)) as outcomes,
        ):
            for _, outcome in outcomes:
                if isinstance(outcome, Failure):
                    tally["not analysed"] += 1
                    not_screened.append(printable(outcome.message))
                    print(f"phonoscope: {not_screened[-1]}", file=sys.stderr)
                    continue
                tally[outcome_of(outcome).label.lower()] += 1
                if as_json or not csv:
                    print_message(outcome, as_json=as_json)
                if report:
                    kept.append(outcome)
    except KeyboardInterrupt:
        if csv:
            from phonoscope.study.journal import GOES_ON

            print(f"phonoscope: stopped; {GOES_ON}", file=sys.stderr)
        raise

    if study.not_audio:
        names = printable(", ".join(map(str, study.not_audio)))
        not_screened.append(f"Hidden or not audio, so not screened: {names}")
        print(not_screened[-1], file=sys.stderr)
    if not as_json and set(tally) != {"not analysed"}:
        if tally.total() > 1 or csv:
            print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
        print(NOT_A_DIAGNOSIS)
    if csv:
        reused = f" ({study.reused} of {len(study.jobs)} recordings from an earlier run)"
        print(f"Table: {printable(str(csv))}{reused if study.reused else ''}", file=sys.stderr)
    if report:
        from phonoscope.views.report import write_report

        # Two visits make one report, of the later.
        first = 1 if len(kept) == 2 and kept[1].change else 0
        write_report(report, kept[first:], history=kept[:first], not_screened=not_screened)
        print(f"Report: {printable(str(report))}", file=sys.stderr)
    if tally["not analysed"]:
        raise Exit(1)


def demo_command(
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a report to print.")
    ] = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Stream two synthetic samples through the live pipeline. Needs no microphone or broker."""
    from tempfile import TemporaryDirectory

    from msgspec.structs import replace

    from phonoscope import samples
    from phonoscope.cli.summary import print_message
    from phonoscope.config import AnalysisConfig, Config, StoreConfig
    from phonoscope.device.private_file import Kind, check_output
    from phonoscope.messages import Message
    from phonoscope.pipeline.analyzer import Analyzer
    from phonoscope.service import run

    check_output(report, Kind.REPORT)
    analyzer = Analyzer(AnalysisConfig(models=str(models) if models else None))
    shown = []
    for path, label in (
        (samples.CLEAR, "synthetic speech, clear"),
        (samples.SLURRED, "synthetic speech, slurred by simulation"),
    ):
        messages: list[Message] = []
        with TemporaryDirectory() as state_dir:
            config = Config(device_id="demo", store=StoreConfig(state_dir=state_dir))
            run(config, show=messages.append, recording=path, analyzer=analyzer)
        for result in (each for each in messages if isinstance(each, Result)):
            shown.append(replace(result, source=label))
            print_message(shown[-1], as_json=as_json)
    notes = sys.stderr if as_json else sys.stdout
    print(NOT_A_DIAGNOSIS, _NEXT_STEPS.format(program=_program()), sep="\n\n", file=notes)
    if report:
        from phonoscope.views.report import write_report

        write_report(report, shown)
        print(f"The report of both samples is in {report}", file=notes)


def _program() -> str:
    """As it was typed, since it may be in an environment that is not activated."""
    return "python -m phonoscope" if sys.argv[0].endswith("__main__.py") else sys.argv[0]


def frames_command(
    file: Annotated[Path, Argument(metavar="FILE", help="An audio file.")],
    textgrid: Annotated[
        Path | None, Option(metavar="FILE.TextGrid", help="Write this for Praat, and no CSV.")
    ] = None,
    text: Annotated[
        str | None, Option(help="The prompt, whose words and phones get tiers in the TextGrid.")
    ] = None,
    models: options.Models = None,
) -> None:
    """Print the 15 phonological posteriors of every 10 ms frame, as CSV."""
    from phonoscope.audio.files import read_blocks
    from phonoscope.config import AnalysisConfig
    from phonoscope.core.phonology import FEATURES
    from phonoscope.device.private_file import Kind, check_output
    from phonoscope.pipeline.analyzer import Analyzer

    if text and not textgrid:
        raise PhonoscopeError("--text adds a tier to a TextGrid, so it needs --textgrid")
    if textgrid and textgrid.suffix.lower() != ".textgrid":
        raise PhonoscopeError(f"{textgrid}: --textgrid needs a name that ends in .TextGrid")
    check_output(textgrid, Kind.TEXTGRID, [file])
    analyzer = Analyzer(AnalysisConfig(models=str(models) if models else None))
    if textgrid:
        from phonoscope.views.textgrid import write_textgrid

        words = analyzer.prompt_words("reading", text, None)
        heard = analyzer.extractor.gather(read_blocks(file, rate=analyzer.rate), words)
        duration_s, frames = heard.evidence.duration_s, analyzer.frames(file)
        marked = analyzer.screener.mark(heard.evidence, text, heard.words) if text and words else ()
        write_textgrid(
            textgrid, duration_s=duration_s, frames=frames, phones=heard.phones, words=marked
        )
        return
    chunks = analyzer.frames(file)
    first = list(islice(chunks, 1))  # an unreadable file must not leave a header behind
    print(",".join(["time_s", *FEATURES]))
    row = "%.3f" + ",%.4f" * len(FEATURES) + "\n"
    for times, posteriors in chain(first, chunks):
        pairs = zip(times.tolist(), posteriors.tolist(), strict=True)
        sys.stdout.write("".join(row % (time, *values) for time, values in pairs))


def norms_command(
    manifest: Annotated[Path, Option(metavar="FILE.csv", help="Its `control` rows are taken.")],
    output: Annotated[Path, Option(metavar="FILE", help="The norms, for --norms.")],
    language: Annotated[
        str | None, Option(metavar="CODE", help="The language spoken, if the manifest has none.")
    ] = None,
    models: options.Models = None,
    config: options.ConfigFile = None,
) -> None:
    """Make norms from a site's own healthy speakers."""
    from msgspec.structs import replace

    from phonoscope import batch
    from phonoscope.cli.summary import printable, progress_bar
    from phonoscope.config.loading import load_config
    from phonoscope.device.private_file import Kind, check_output, replacing
    from phonoscope.jobs import Job, override, row_job
    from phonoscope.models.norms import save_norms
    from phonoscope.pipeline.analyzer import Analyzer
    from phonoscope.pipeline.controls import control_rows, one_language, verdicts_left_out
    from phonoscope.verdict.site_norms import ADVISED_SPEAKERS, Control, fit_site_norms, usable

    rows = control_rows(manifest)
    check_output(output, Kind.NORMS, [manifest, *(row.path for row in rows)])
    settings = load_config(config, {"analysis.models": models and str(models)}).analysis
    analyzer = Analyzer(replace(settings, norms=None))
    bundle, limits = analyzer.bundle, analyzer.rules.limits
    spoken = one_language(rows, language or settings.language or bundle.norms.language)

    jobs = [override(row_job(row), Job(Path(), language=spoken)) for row in rows]
    controls, failures = [], 0
    with progress_bar(len(jobs)) as advance:
        for job, outcome in zip(jobs, batch.gather_each(analyzer, jobs), strict=True):
            advance()
            if isinstance(outcome, batch.Failure):
                failures += 1
                print(f"phonoscope: {printable(outcome.message)}", file=sys.stderr)
            elif outcome and outcome[1:]:
                name = printable(str(job.path))
                print(f"{name}: left out, since it holds {len(outcome)} voices", file=sys.stderr)
            elif outcome:
                controls.append(Control(job.subject or "", outcome[0].evidence, job.text))

    norms = replace(fit_site_norms(controls, bundle.norms, limits, spoken), bundle=bundle.id)
    with replacing(output) as draft:
        save_norms(norms, draft)
        draft.chmod(0o644)  # the agent's user reads it
    kept = len(usable(controls, limits, prompted=False))
    print(
        f"{printable(str(output))}: norms for '{spoken}' from {norms.speakers} speakers and "
        f"{kept} recordings, for the bundle {bundle.id}."
    )
    if kept < len(controls):
        print(f"{len(controls) - kept} were left out as poorly recorded or too short.")
    if verdicts := verdicts_left_out(analyzer, controls, spoken):
        tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"Each speaker, by norms made without them: {tally}.")
    if norms.speakers < ADVISED_SPEAKERS:
        print(
            f"Too few speakers for firm norms: {ADVISED_SPEAKERS} are advised. These have been "
            "widened for that, so they miss more."
        )
    if any((row.get("split") or "").lower() == "test" for row in rows):
        print("Speakers of the test split are in these norms: do not measure on them.")
    if failures:
        raise Exit(1)
