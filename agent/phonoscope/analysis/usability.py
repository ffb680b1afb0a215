"""Why some audio cannot support a verdict, and what to do about it."""

from phonoscope.analysis.evidence import Evidence
from phonoscope.analysis.measures import syllables
from phonoscope.result import Reason
from phonoscope.rules import Limits

NO_SPEECH = Reason(
    code="no_speech",
    text="No speech was found. Check the microphone, move closer to it, and try again.",
)
TEXT_MISMATCH = Reason(
    code="text_mismatch",
    text="The speech does not match the text. Read the whole text once, or screen it as free "
    "speech.",
)
TEXT_UNVERIFIED = Reason(
    code="text_unverified",
    text="The words could not be matched with the text, so this was judged as free speech. "
    "Severe slurring can do that, and so can other words.",
)
RECORDING_FAULTS = ("too_noisy", "too_reverberant", "narrow_band", "clipped")


def no_norms_for_language(language: str, norms_language: str) -> Reason:
    return Reason(
        code="no_norms_for_language",
        text=f"The norms are for '{norms_language}', and the speech is in '{language}'. Make "
        "norms from healthy speakers of that language with `phonoscope norms`.",
    )


def no_norms_for_task(task: str) -> Reason:
    return Reason(
        code="no_norms",
        text=f"The {task} task has no validated norms. Read its measures, and use a sentence or "
        "free speech for a verdict.",
    )


def recording_faults(evidence: Evidence, limits: Limits) -> list[Reason]:
    quality = evidence.quality.mean()
    faults = []
    if quality.snr_db is not None and quality.snr_db < limits.snr_db:
        text = (
            f"The speech is only {quality.snr_db:.0f} dB above the noise, and {limits.snr_db:.0f} "
            "dB is needed. Move closer to the microphone, or somewhere quieter."
        )
        faults.append(Reason(code="too_noisy", text=text))
    if quality.clarity_db is not None and quality.clarity_db < limits.clarity_db:
        text = "The room echoes too much. Bring the microphone within an arm's length."
        faults.append(Reason(code="too_reverberant", text=text))
    if quality.bandwidth_hz is not None and quality.bandwidth_hz < limits.bandwidth_hz:
        text = (
            f"The recording holds nothing above {quality.bandwidth_hz:.0f} Hz, which hides the "
            "consonants. Uncover the microphone, and record at 16 kHz or more."
        )
        faults.append(Reason(code="narrow_band", text=text))
    if quality.clipped_ratio is not None and quality.clipped_ratio > limits.clipped_ratio:
        text = "The recording is clipped. Turn the microphone's gain down, and try again."
        faults.append(Reason(code="clipped", text=text))
    return faults


def shortage(evidence: Evidence, limits: Limits) -> list[Reason]:
    seconds, count = limits.free_speech_s, limits.free_syllables
    if evidence.is_prompted:
        seconds, count = limits.prompt_speech_s, limits.prompt_syllables
    if evidence.speech_s >= seconds and syllables(evidence) >= count:
        return []
    text = (
        f"Too little speech: {evidence.speech_s:.1f} s and {syllables(evidence):.0f} syllables, "
        f"where {seconds:g} s and {count} syllables are needed. Record a longer sample."
    )
    return [Reason(code="too_little_speech", text=text)]
