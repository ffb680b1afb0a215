"""`phonoscope align`"""

from phonoscope.cli import extras, study_options


def command(manifest: study_options.Manifest) -> None:
    """Find the phones of transcribed English, and keep them as phones.ctm beside the manifest."""
    with extras.training_imports():
        from phonoscope_training.importers.aligning import align_manifest

    aligned, transcribed = align_manifest(manifest)
    print(f"Aligned {aligned} of {transcribed} transcribed recordings.")
    if aligned < transcribed:
        print("The others have a word outside the dictionary, or a text that does not fit.")
