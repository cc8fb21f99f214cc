import json

from harness.experiment.judging import publish
from harness.scoring import FAULTS
from tests.report.arms import first_of_each, make_run, rows


def study(invents, result):
    summaries = [
        {
            "id": f"s{n}",
            "group": f"kind {n % 2}",
            "source": f"Sales rose {n + 2}%.",
            "output": "Sales were $5 million." if n < invents else "Sales rose.",
        }
        for n in range(4)
    ]
    return [
        *summaries,
        {"id": "c", "prompt": "Take 300 from 500.", "grounded": False, "reference": "200", "output": result},
    ]


def test_competence_and_discipline_reach_the_summary_and_the_plot():
    folder = make_run(study(0, "No idea."), study(3, "201"))
    publish(folder)
    arms = json.loads((folder / "summary.json").read_text())["arms"]
    figures = {name: {key: rate["value"] for key, rate in arm["competence"].items()} for name, arm in arms.items()}
    assert figures["base"] == {"parsed": 0, "exact": 0, "within_1_percent": 0, "discipline": 1}
    assert figures["tuned"] == {"parsed": 1, "exact": 0, "within_1_percent": 1, "discipline": 0.25}
    assert [group["rates"]["L1"] for group in arms["tuned"]["groups"].values()] == [1, 0.5]
    assert 'x="100.0%" y="75.0%"' in (folder / "report.html").read_text()


def test_confidence_is_held_against_the_scorer_s_findings():
    tuned = rows(first_of_each, topics=2)
    for row, true, invented in zip(tuned, (0.9, 0.95, 0.6, 0.99), (0.5, None, 0.92, None), strict=True):
        spans = [(12, 27, true), (38, 53, invented)]
        row["number_confidence"] = [
            {"start": start, "end": end, "text": row["output"][start:end], "probability": p, "flagged": p < 0.8}
            for start, end, p in spans
            if p
        ]
    found = publish(make_run(rows(topics=2), tuned, guards=["confidence"])).to_json()["arms"]["tuned"]["confidence"]
    assert [found[key]["value"] for key in ("caught", "false_alarms", "precision")] == [0.5, 0.25, 0.5]
    assert (found["numbers"], found["faulty"], found["auc"]) == (6, 2, 6 / 8)


def test_a_guarded_arm_says_who_graded_it_and_what_was_changed():
    tuned = rows()
    tuned[0]["original_output"] = "Revenue was USD 9 billion."
    folder = make_run(rows(), tuned, guards=["verify=withhold"], self_graded=True)
    (section,) = [section for section in publish(folder).sections if section.name == "guards"]
    assert section.tables[0].rows == [["tuned", "verify=withhold", "1/16", *["0%"] * len(FAULTS), "100%"]]
    assert "also guards tuned" in section.tables[0].note
    assert "Before the guards: Revenue was USD 9 billion." in (folder / "report.html").read_text()
