import pytest

from inference.chat import ChatUnavailable, Reply
from inference.tokens import count_tokens
from memory.summaries.summarising import lines_of, summarise

TALK = [
    ("user", "Good morning, hope all is well with everyone."),
    ("user", "The budget for the migration is $48,000 and the ticket is OPS-2291."),
    ("assistant", "Sure, happy to help with that."),
    ("user", "We decided to use PostgreSQL for billing."),
    ("assistant", "The cutover is planned for 14 March 2027."),
]
LINES = [line for role, text in TALK for line in lines_of(text, role)]
FILLER = [line for n in range(300) for line in lines_of("Thanks, that sounds good to me.", "user")]
ESSENTIALS = ["48,000", "OPS-2291", "PostgreSQL", "14 March 2027"]


class Model:
    usable_window = 1024

    def __init__(self, reply):
        self.reply, self.prompts = reply, []

    def complete(self, messages, *, max_tokens):
        self.prompts.append(messages[-1]["content"])
        return Reply(self.reply(messages[-1]["content"]))


def test_extraction_keeps_facts_and_decisions_over_chatter():
    digest = summarise([*FILLER, *LINES, *FILLER], 60)
    assert [fact for fact in ESSENTIALS if fact not in digest.text] == []
    assert count_tokens(digest.text) <= 60


def test_what_the_model_lost_is_put_back():
    digest = summarise(LINES, 200, Model(lambda _: "They planned a migration costing 48000 dollars."))
    assert digest.method == "model"
    assert digest.text.startswith("They planned a migration")
    assert all(fact in digest.text for fact in ESSENTIALS[1:])


def test_a_faithful_summary_is_left_alone():
    text = "OPS-2291 has $48000. They chose PostgreSQL for billing. Cutover is on 2027-03-14."
    assert summarise(LINES, 200, Model(lambda _: text)).text == text


def test_a_fence_that_the_model_echoes_is_removed():
    digest = summarise(LINES, 200, Model(lambda prompt: prompt))
    assert digest.text == "\n".join(map(str, LINES))


@pytest.mark.parametrize(
    "invention",
    [
        "The budget is $84,000.",
        "The cutover is on 15 March 2027.",
        "The ticket is OPS-2292.",
        "It takes three weeks.",
        "They decided to dismiss the vendor.",
        "They decided to use MySQL for billing.",
        "They decided not to use PostgreSQL for billing.",
    ],
)
def test_a_summary_that_invents_is_rejected(invention):
    digest = summarise(LINES, 200, Model(lambda _: f"They discussed a migration. {invention}"))
    assert digest == summarise(LINES, 200)
    assert digest.method == "extractive"


def test_any_length_ends_even_if_the_model_shrinks_nothing():
    lines = [line for n in range(600) for line in lines_of(f"Shelf {n} holds the blue folders.", "user")]
    model = Model(lambda prompt: prompt * 2)
    digest = summarise(lines, 100, model)
    assert 0 < count_tokens(digest.text) <= 100
    assert 10 < len(model.prompts) < 30
    assert max(map(count_tokens, model.prompts)) < model.usable_window


def test_a_failing_model_leaves_the_extractive_summary():
    def fail(_):
        raise ChatUnavailable("down")

    assert summarise(LINES, 200, Model(fail)) == summarise(LINES, 200)
