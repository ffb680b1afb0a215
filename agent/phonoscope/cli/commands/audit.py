"""`phonoscope audit`"""

from phonoscope.cli import extras, study_options


def command(
    manifest: study_options.Manifest,
    preset: study_options.Preset = None,
    work: extras.WorkDir = extras.DEFAULT_WORK,
) -> None:
    """Look for what tells patients from controls without their speech. Training does this too."""
    with extras.training_imports():
        from phonoscope_training.audit import wording
        from phonoscope_training.audit.shortcuts import audit
        from phonoscope_training.augment.levelling import Leveller
        from phonoscope_training.research.cohort import load_cohort
        from phonoscope_training.workspace import Workspace

    cohort, workspace = load_cohort([manifest], preset), Workspace(work)
    recordings, leveller = cohort.training or cohort.test, None
    if cohort.preset == "speech":
        leveller = Leveller(workspace.audio(each.path) for each in recordings)
    found = audit(recordings, workspace, leveller)
    print(wording.outcome(found), wording.details(found), sep="\n\n")
