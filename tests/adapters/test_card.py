import json
from pathlib import Path

from huggingface_hub import ModelCard

from harness.files import write_rows
from tests.servers import Scripted, completion


def test_a_run_writes_its_rates_on_the_card_spares_an_edited_one_and_judges_the_shipped_model(
    cli, tiny_model, depot_rows
):
    write_rows(Path("rows.jsonl"), depot_rows)
    tables = "[train]\nsteps = 2\nlayers = 1\n[generate]\nmax_tokens = 4\n[split]\nunseen = 2"
    Path("r.toml").write_text(f'model = "{tiny_model}"\nbackend = "mlx"\n[data]\ncases = "rows.jsonl"\n{tables}')
    cli("run", "r.toml")
    path = Path("adapters/r-tuned/README.md")
    text = path.read_text()
    assert {result.metric_type for result in ModelCard(text).data.eval_results} >= {"faulty"}
    assert "| on topics that it never saw | usable | 0% [0%, 39%], 0 of 6 | 0% [0%, 39%], 0 of 6 |" in text
    assert " rows on 6 topics" in text
    assert not any(word in text for word in (str(Path.cwd()), "Be exact", *(row["topic"] for row in depot_rows)))

    path.write_text(edited := text.replace("## Limits", "## What we found\n\nIt helps.\n\n## Limits"))
    answers = [json.loads(line) for line in Path("runs/r/tuned.jsonl").read_text().splitlines()]
    outputs = {row["messages"][-1]["content"]: row["output"] for row in answers}
    with Scripted() as server:
        server.reply = lambda body: completion(outputs.get(body["messages"][-1]["content"], "?"), body)
        arm = f'arms.shipped={{server="{server.url}", model="m", trained_on="adapters/r-tuned"}}'
        judge = f'judge={{server="{server.url}", model="m", cases=2}}'
        summary = json.loads(cli("run", "r.toml", "--set", arm, "--set", judge, "--json").stdout)
    assert path.read_text() == edited
    shipped = summary["arms"]["shipped"]
    assert (shipped["served"]["same_as"], shipped["served"]["same"]["value"]) == ("tuned", 1)
    assert (shipped["judge"]["sampled"], summary["pairs"][1]["holdout"]) == (2, "verified")
    assert not any("shipped gave identical" in caveat for caveat in summary["caveats"])
