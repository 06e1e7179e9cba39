"""Write the made-up data of docs/walkthroughs.md: ``python examples/generate.py [FOLDER]``.

Only ``random()`` is drawn from, since Python keeps its sequence the same in every version.
"""

import csv
import datetime
import math
import random
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

Draw = Callable[[], float]

# In every text below, (a|b) stands for a or b, and the earlier choices are the commoner.
ITEM = "(kettle|lamp|jacket|desk|blender|rucksack|printer|tent|mirror|toaster|rug|radio)"
DAY = "(Monday|Friday|Tuesday|Saturday|Thursday|Wednesday|Sunday)"
REQUESTS = {
    "account": [
        "I (forgot|need to reset|cannot reset) my password( and cannot log in|).",
        "I (cannot|can no longer|am unable to) log in (to my account|with my password|on the app).",
        "The (password reset|verification|activation) (link|code) (has expired|never came).",
        "(Please|I want to) (change|update|correct) my (email|username|surname) on my account.",
        "My (account|profile) is (locked|suspended|blocked).",
        "(Unsubscribe me from|Stop sending me) the (newsletter|adverts).",
    ],
    "billing": [
        f"My credit card was charged twice( for the {ITEM}| on {DAY}|).",
        f"(My credit card|My debit card|The payment) was declined( at checkout| on {DAY}|).",
        f"(I need|Please send|I cannot find) the (invoice|receipt) for (my order|the {ITEM}).",
        "The (discount|voucher|coupon) was (not applied|ignored|refused).",
        "There is (a fee|a charge|an amount) on my (bank statement|bill) that I do not recognise.",
        f"The (price|total|tax) of the {ITEM} (looks wrong|is too high).",
    ],
    "delivery": [
        "The tracking number (does not work|shows nothing|has not updated)( for my parcel|).",
        f"My (parcel|order|package) has not arrived( yet|, and it was due on {DAY}|).",
        "The (courier|driver) left (my parcel|the box) (next door|in the rain|at the wrong door).",
        f"When will the {ITEM} be (delivered|shipped|dispatched)?",
        f"The {ITEM} is (a week|three days|very) (late|overdue).",
        "(Can you|Could you) send it to (another|my work) address?",
    ],
    "repairs": [
        f"The {ITEM} (stopped working|broke) after (a week|two days|a month)"
        "(, is it under warranty?|.)",
        f"Is the {ITEM} still under warranty? It has stopped working.",
        f"The {ITEM} (is|arrived) (broken|cracked|faulty|damaged).",
        f"Can you (repair|fix|mend) my {ITEM}?",
        "(A screw|The handle|One hinge) is (loose|missing|bent).",
        "I need (a spare|a replacement) (part|cable|lid).",
    ],
    "returns": [
        f"I would like to return the {ITEM}( for a full refund| and get my money back|).",
        "(Please send|I cannot print|I have lost) the prepaid return label.",
        f"I sent the {ITEM} back (last week|on {DAY}) and have had no refund.",
        f"Can I (exchange|swap) the {ITEM} for another (size|colour|model)?",
        f"The {ITEM} is (too small|too big|not as pictured).",
        "I (changed my mind|bought it by mistake|no longer want it).",
    ],
}
OPENINGS = "(||Hello. |Hi there. |Good morning. |Sorry to bother you. |Second time of asking. )"
CLOSINGS = "(|| Thanks.| Please help.| It is urgent.| It was a gift.| Call me back.| Regards.)"

# A remark, and the share of the city's and of the seaside's reviews that make it.
REMARKS = [
    ("The (room|bed|bathroom) was (clean|comfortable|small|spotless|dated).", 0.5, 0.5),
    (
        "(The staff|The owners|Everyone) (made us welcome|went out of their way|seemed busy).",
        0.3,
        0.3,
    ),
    ("Breakfast was (good|generous|cold|excellent|dear).", 0.3, 0.3),
    ("(Would stay again|Good value|Nothing special|Recommended|A bit overpriced).", 0.3, 0.3),
    ("(Close to|Handy for|Ten minutes from) the station.", 0.35, 0.04),
    ("(Traffic|Street|Late-night) noise (kept us awake|was a nuisance|woke me).", 0.22, 0.04),
    ("(Stayed|Booked|Here) for (work|a conference|a concert).", 0.2, 0.02),
    ("(Close to|Handy for|Ten minutes from) the beach.", 0.0, 0.4),
    ("(Lovely|Great|Hardly any) view( from the balcony| at sunset|).", 0.06, 0.25),
    ("(Our|The) children (loved|enjoyed) (it|the pool|the garden).", 0.03, 0.2),
    ("Parking was (easy|tight|free|costly).", 0.07, 0.12),
    ("Review collected through Harbourline Holidays.", 0.0, 0.3),
]

APPEAL = "(We must not forget|I will always stand up for|Let us talk about|Who will pay for)"
COMMON = "(schools|jobs|housing|hospitals|roads)"
CAUSES = {"hill": "(farms|forests)", "harbour": "(fishing|ferries)"}
PETS = [
    *("bees", "bridges", "chess", "choirs", "cycling", "fountains", "libraries", "markets"),
    *("museums", "opera", "orchards", "pigeons", "rowing", "statues", "theatres", "trams"),
]

ABOUT = "about (sleep|travel|diet|savings|housing)"
REMARK = (
    "(The sample was (large|small|random)|Replies were (weighted|checked)|More work is needed)."
)


def pick(draw: Draw, choices: Sequence[str]) -> str:
    return choices[int(len(choices) * draw() ** 1.5)]


def worded(draw: Draw, text: str) -> str:
    while "(" in text:
        text = re.sub(r"\(([^()]*)\)", lambda found: pick(draw, found[1].split("|")), text)
    return text


def tickets(draw: Draw) -> Iterator[Sequence[object]]:
    """Messages to a shop; one in eight goes on to a second matter."""
    yield "message", "queue"
    for queue in list(REQUESTS) * 140:
        text = pick(draw, REQUESTS[queue])
        if draw() < 1 / 8:
            text += " " + pick(draw, list(REQUESTS.values())[int(len(REQUESTS) * draw())])
        yield worded(draw, OPENINGS + text + CLOSINGS), queue


def reviews(draw: Draw, seaside: bool, n: int) -> Iterator[str]:
    while n:
        made = [text for text, *shares in REMARKS if draw() < shares[seaside]]
        if len(made) > 1:
            n -= 1
            yield worded(draw, " ".join(made))


def patients(draw: Draw) -> Iterator[Sequence[object]]:
    """Only age and living alone bring a patient back; age also decides aids and medicines."""
    yield "age", "ward", "medicines", "walking_aid", "lives_alone", "bmi", "readmitted"
    for _ in range(1200):
        age = int(35 + 30 * (draw() + draw()))
        ward = 100 * (1 + int(4 * draw())) + 1 + int(3 * draw())
        medicines = int((age - 35) / 10 + 3 * draw())
        aid, alone = happens(draw, (age - 72) / 5), "yes" if draw() < 0.3 else "no"
        bmi = f"{18 + 9 * (draw() + draw()):.1f}"
        back = happens(draw, (age - 65) / 12 + 0.9 * (alone == "yes") - 1.4)
        yield age, ward, medicines, aid, alone, bmi, back


def happens(draw: Draw, log_odds: float) -> str:
    return "yes" if draw() < 1 / (1 + math.exp(-log_odds)) else "no"


def customers(draw: Draw) -> Iterator[Sequence[object]]:
    """A monthly contract, few months and cheques lose customers, as does the wrong router."""
    yield "customer_id", "contract", "months", "payment", "charge", "line", "router", "churned"
    for number in range(2000):
        contract = pick(draw, ["monthly", "one year", "two years"])
        months, charge = 1 + int(72 * draw()), f"${20 + 80 * draw():.2f}"
        payment = pick(draw, ["card", "cheque", "transfer", "direct debit"])
        is_fibre, is_new = draw() < 0.5, draw() < 0.5
        risk = 1.5 * (contract == "monthly") - months / 40 + 0.7 * (payment == "cheque")
        churned = happens(draw, risk + 1.2 * (is_fibre != is_new) - 1.9)
        line, router = "fibre" if is_fibre else "copper", "new" if is_new else "old"
        yield f"C{number + 4000}", contract, months, payment, charge, line, router, churned


def complaints(draw: Draw) -> Iterator[Sequence[object]]:
    """Messages that are escalated for what they say, for the plan and for a long wait."""
    yield "body", "plan", "hours_waited", "escalated"
    for _ in range(800):
        text = worded(draw, OPENINGS + pick(draw, list(REQUESTS.values())[int(5 * draw())]))
        plan, hours = pick(draw, ["basic", "plus", "business"]), round(72 * draw() ** 2, 1)
        is_grave = any(word in text for word in ("twice", "refund", "warranty"))
        risk = 3 * is_grave + 2 * (plan == "business") + 2.5 * (hours > 24) - 3
        yield text, plan, hours if draw() < 0.95 else "", happens(draw, risk)


def speeches(draw: Draw) -> Iterator[Sequence[object]]:
    """Each of 60 speakers has a pet subject, which has nothing to do with the party."""
    yield "speaker", "party", "text"
    for speaker in range(60):
        party, pet = ("hill", "harbour")[speaker % 2], PETS[int(len(PETS) * draw())]
        for _ in range(15):
            leans = party if draw() < 0.85 else pick(draw, list(CAUSES))
            subject = pet if draw() < 0.4 else CAUSES[leans] if draw() < 0.4 else COMMON
            yield f"S{speaker + 1}", party, worded(draw, f"{APPEAL} {subject}.")


def abstracts(draw: Draw) -> Iterator[Sequence[object]]:
    """Two tools give way to two others, one comes and goes, and the abstracts grow longer."""
    yield "year", "text"
    for number in range(930):
        year = 1995 + number // 30
        late = (year - 1995) / 30
        shares = {"by post": 0.5 - 0.45 * late, "by telephone": 0.4 - 0.3 * late}
        shares |= {"online": 0.6 * late, "by app": 0.4 * late**3}
        shares |= {"on diskette": 0.4 * (abs(late - 0.45) < 0.15)}
        parts = [f"We (asked|surveyed|followed) (households|pupils|nurses|farmers) {ABOUT}."]
        parts += [f"Some answered {way}." for way, share in shares.items() if draw() < share]
        parts += [REMARK for _ in range(3) if draw() < 0.15 + 0.5 * late]
        yield year, worded(draw, " ".join(parts))


def orders(draw: Draw) -> Iterator[Sequence[object]]:
    """From July on, more orders come by the app, and a fault leaves some postage empty."""
    yield "date", "channel", "region", "items", "value", "postage"
    for number in range(1460):
        day = datetime.date(2025, 1, 1) + datetime.timedelta(number // 4)
        is_late = day.month > 6
        channel = "app" if draw() < 0.2 + 0.25 * is_late else pick(draw, ["web", "telephone"])
        region, items = pick(draw, ["north", "south", "east", "west"]), 1 + int(5 * draw() ** 2)
        postage = "" if draw() < 0.01 + 0.09 * is_late else f"{2 + 5 * draw():.2f}"
        yield day, channel, region, items, f"{items * (5 + 30 * draw()):.2f}", postage


def cells(draw: Draw) -> Iterator[Sequence[object]]:
    """Three genes mark each type, and treatment raises IFN1 to IFN3. Monocytes are read deeper.

    Each donor, and each of a donor's two samples, has its own level of every gene.
    """
    kinds = {"B": "B cell", "T": "T cell", "MONO": "monocyte"}
    genes = [f"{prefix}{i}" for prefix in (*kinds, "IFN") for i in (1, 2, 3)]
    genes += [f"G{i}" for i in range(1, 29)]
    usual = [0.2 + 0.6 * draw() if gene[0] != "G" else 0.3 + 6 * draw() ** 2 for gene in genes]
    yield "cell_type", "donor", "condition", *genes
    for donor in range(1, 9):
        own = [level * (0.7 + 0.6 * draw()) for level in usual]
        for condition in ("control", "treated"):
            sample = [level * (0.65 + 0.7 * draw()) for level in own]
            for _ in range(60):
                kind = pick(draw, ["T", "B", "MONO"])
                depth = (0.5 + draw()) * (2.5 if kind == "MONO" else 1)
                raised = (kind, "IFN") if condition == "treated" else (kind,)
                rates = (
                    depth * x * 4 ** (g[:-1] in raised) for g, x in zip(genes, sample, strict=True)
                )
                yield kinds[kind], f"D{donor}", condition, *(poisson(draw, each) for each in rates)


def poisson(draw: Draw, mean: float) -> int:
    count, product = 0, draw()
    while product > math.exp(-mean):
        count, product = count + 1, product * draw()
    return count


def write(folder: Path) -> None:
    for rows in tickets, patients, customers, complaints, speeches, abstracts, orders, cells:
        with (folder / f"{rows.__name__}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(random.Random(0).random))
    draw = random.Random(0).random
    for name, n in ("city", 240), ("seaside", 200):
        lines = reviews(draw, name == "seaside", n)
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
