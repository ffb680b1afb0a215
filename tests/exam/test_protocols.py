import pytest

from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import PHONES, SPE
from phonoscope.exam import PROTOCOLS, load_protocol, shipped_protocol
from phonoscope.text.lexicon import pronounce_text

CLINIC = """\
name: ward 7
steps:
  - id: days
    task: reading
    instruction: Say
    text: Monday, Tuesday, Wednesday
"""


def load(tmp_path, text):
    (tmp_path / "clinic.yaml").write_text(text)
    return load_protocol(tmp_path / "clinic.yaml")


def test_the_stroke_exam_has_three_steps_and_four_questions_and_states_its_limits():
    stroke = load_protocol("Stroke")
    assert [step.task for step in stroke.steps if not step.answers] == ["reading", "word", "ddk"]
    assert [step.id for step in stroke.steps[3:]] == ["month", "umbrella", "scissors", "pillow"]
    assert stroke.steps[0].text == "You can't teach an old dog new tricks."
    limits = " ".join(stroke.limits)
    assert all(part in limits for part in ("cannot rule out a stroke", "aphasia", "no NIHSS"))


def test_the_passage_covers_every_feature_and_every_phone():
    steps = load_protocol("motor-speech").steps
    assert [step.task for step in steps] == ["vowel", "ddk", "ddk", "ddk", "reading", "free"]
    phones = [phone for word in pronounce_text(steps[4].text) for phone in word.pronunciations[0]]
    assert SPE[phones].sum(axis=0).min() >= 10
    assert set(PHONES) - {PHONES[phone] for phone in phones} == {"SIL"}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_every_scored_word_is_in_the_dictionary(name):
    protocol = load_protocol(name)
    texts = [step.text for step in (*protocol.steps, *protocol.reserve) if step.is_scripted]
    texts += [answer for step in protocol.steps for answer in step.possible_answers]
    assert not [word.spelling for word in pronounce_text(" ".join(texts)) if word.guessed]


def test_a_clinic_needs_only_a_name_and_steps(tmp_path):
    (step,) = load(tmp_path, CLINIC).steps
    assert step.required and step.syllables == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLINIC.replace("text:", "txt:"), "line 6.*did you mean steps.text"),
        (CLINIC.replace("reading", "singing"), "line 4.*task must be"),
        (CLINIC.rpartition("    text")[0], "needs a `text`"),
        (CLINIC.replace("Monday, Tuesday, Wednesday", "'???'"), "no English word"),
        (CLINIC + CLINIC.partition("steps:\n")[2], "two steps have the id 'days'"),
        (CLINIC + "    required: no\n", "no step is required"),
        (CLINIC + "reserve:\n" + CLINIC.partition("steps:\n")[2], "two steps have the id 'days'"),
        (CLINIC + "reserve: [{id: pa, task: ddk, instruction: Say}]\n", "`reading` or `free`"),
        (CLINIC + "version: 2\n", "later release"),
        ("name: empty\nsteps: []\n", "from 1 to"),
        ("", "name"),
    ],
)
def test_a_faulty_protocol_names_its_file_and_the_fault(tmp_path, text, message):
    with pytest.raises(PhonoscopeError, match=f"clinic.yaml.*{message}"):
        load(tmp_path, text)


def test_a_name_from_the_network_never_opens_a_file(tmp_path):
    load(tmp_path, CLINIC)
    for name in (str(tmp_path / "clinic"), str(tmp_path / "clinic.yaml"), "../protocols/stroke"):
        with pytest.raises(PhonoscopeError, match="motor-speech or stroke"):
            shipped_protocol(name)
