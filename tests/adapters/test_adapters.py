import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from harness.adapters import mlx_layout, peft_layout
from harness.adapters.card import write_card
from harness.adapters.compatibility import check_base, trained_precision
from harness.adapters.store import read_adapter, write_adapter
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora, Segment
from harness.backends.tiny import make_tiny_model
from harness.errors import HarnessError
from tests.backends.stock import StockMlx, StockTorch, distance, needs_torch, random_lora, to_bfloat16

TOKENS = list(range(40, 70))
Q = "model.layers.2.self_attn.q_proj"


def open_tiny(folder, precision="full", **options):
    return ModelHandle(str(make_tiny_model(folder, **options)), select("mlx"), folder.parent / "cache", precision)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    with open_tiny(tmp_path_factory.mktemp("adapters") / "tiny") as base:
        yield base


@pytest.fixture
def ours(base, tmp_path):
    record = {"data_hash": "d47a", "recipe": {"rank": 4, "schedule": "linear", "system": "Secret words", "a": "/x/y"}}
    write_adapter(tmp_path / "ours", random_lora(base.model), base, record)
    return tmp_path / "ours"


@pytest.fixture
def stock(ours):
    (ours / "training.json").unlink()
    return ours


@pytest.fixture
def peft(base, tmp_path):
    peft_layout.write(tmp_path / "peft", random_lora(base.model), base.name)
    return tmp_path / "peft"


def configure(folder, **settings):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def rewrite(folder, change):
    (path,) = folder.glob("*.safetensors")
    save_file(change(load_file(path)), path)


def logits(base, folder):
    adapter = read_adapter(folder)
    check_base(adapter, base)
    base.model.use(adapter.lora)
    return base.model.advance([base.model.prefill(Segment([]))], [TOKENS])


def test_ours_round_trips_and_loads_in_stock_mlx_lm(ours, base):
    adapter = read_adapter(ours)
    assert adapter.lora.digest() == random_lora(base.model).digest()
    assert adapter.record["base"] == {"name": base.name, "revision": base.revision, "quantization": "none"}
    assert check_base(adapter, base) == []
    assert distance(logits(base, ours), StockMlx(base.name, ours).logits(TOKENS)) < 1e-4


@given(data=st.data(), rank=st.integers(1, 5), scale=st.floats(0.01, 64))
def test_any_set_of_modules_survives_both_layouts(base, tmp_path_factory, data, rank, scale):
    linears, random, weights = base.model.linears(), np.random.default_rng(rank), {}
    for name in data.draw(st.sets(st.sampled_from(sorted(linears)), min_size=1)):
        weights[f"{name}.lora_a"] = random.random((linears[name][0], rank), np.float32)
        weights[f"{name}.lora_b"] = random.random((rank, linears[name][1]), np.float32)
    first, second = tmp_path_factory.mktemp("peft"), tmp_path_factory.mktemp("mlx")
    peft_layout.write(first, Lora(weights, scale), base.name)
    mlx_layout.write(second, read_adapter(first).lora, base)
    for adapter in map(read_adapter, (first, second)):
        adapter.require_complete(linears)
        assert adapter.lora.scale == pytest.approx(scale)
        assert weights.keys() <= adapter.lora.weights.keys()
        assert all((weight == weights.get(name, 0)).all() for name, weight in adapter.lora.weights.items())


@pytest.mark.parametrize(("layers", "keys"), [(2, None), (0, ["self_attn.v_proj"]), (-1, None), (16, ["mlp.up_proj"])])
def test_an_adapter_made_by_mlx_lm_gives_its_logits(base, tmp_path, layers, keys):
    import mlx.core as mx
    from mlx.utils import tree_flatten
    from mlx_lm.tuner.utils import linear_to_lora_layers

    made, settings = StockMlx(base.name), {"rank": 2, "scale": 20.0, "dropout": 0.0} | ({"keys": keys} if keys else {})
    linear_to_lora_layers(made.network, layers, settings)
    mx.random.seed(0)
    weights = {name: mx.random.normal(w.shape) / 20 for name, w in tree_flatten(made.network.trainable_parameters())}
    made.network.load_weights(list(weights.items()), strict=False)
    mx.save_safetensors("adapters.safetensors", weights)
    config = {"model": base.name, "num_layers": layers, "lora_parameters": settings}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    assert distance(logits(base, tmp_path), made.logits(TOKENS)) < 1e-4


@needs_torch
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"target_modules": "all-linear", "exclude_modules": ["o_proj"], "use_rslora": True},
        {"target_modules": r".*\.1\.mlp\..*_proj"},
        {"target_modules": ["k_proj"], "layers_to_transform": [0, 2]},
        {"target_modules": ["k_proj"], "layers_to_transform": 0},
    ],
)
def test_an_adapter_made_by_peft_gives_its_logits(base, tmp_path, settings):
    import torch
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    made = StockTorch(base.name)
    made.network = get_peft_model(made.network, LoraConfig(r=4, lora_alpha=3, init_lora_weights=False, **settings))
    made.network.save_pretrained(tmp_path)
    assert distance(logits(base, tmp_path), made.logits(TOKENS)) < 1e-4


def test_bfloat16_weights_are_read(peft):
    exact = read_adapter(peft).lora.weights[f"{Q}.lora_a"]
    to_bfloat16(peft / "adapter_model.safetensors")
    assert 0 < distance(read_adapter(peft).lora.weights[f"{Q}.lora_a"], exact) < 2**-8


def test_a_real_peft_configuration_is_accepted(datasets, base, peft):
    peft_layout.write(peft, random_lora(base.model, 0, ("q_proj", "k_proj", "v_proj", "o_proj")), "")
    shutil.copyfile(datasets / "mistral-7b-v0.2" / "adapter_config.json", peft / "adapter_config.json")
    configure(peft, r=4)
    assert read_adapter(peft).base == "mistralai/Mistral-7B-Instruct-v0.2"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"use_dora": True}, "DoRA"),
        ({"rank_pattern": {"q_proj": 2}}, "rank_pattern"),
        ({"alpha_pattern": {"q_proj": 2}}, "alpha_pattern"),
        ({"modules_to_save": ["lm_head"]}, "modules_to_save"),
        ({"bias": "all"}, "bias = 'all'"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"next_years_variant": {"on": True}}, "next_years_variant"),
        ({"r": 8}, "has rank 4"),
        ({"r": 0}, "a setting is wrong"),
        ({"layers_to_transform": [0, 1, 2]}, "lacks weights for model.layers.0"),
        ({"target_modules": ["q_proj"]}, "unexpected weights"),
    ],
)
def test_peft_settings_are_refused_by_name(peft, base, settings, words):
    configure(peft, **settings)
    with pytest.raises(HarnessError, match=words):
        check_base(read_adapter(peft), base)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fine_tune_type": "dora"}, "DoRA"),
        ({"fine_tune_type": "full"}, "full fine-tuning"),
        ({"num_layers": 0}, "lacks weights"),
        ({"lora_parameters": {"rank": 4, "alpha": 8}}, "has no 'scale'"),
        ({"lora_parameters": {"rank": 4, "scale": 2, "keys": ["q_proj"]}}, "unexpected weights"),
        ({"lora_parameters": {"rank": 4, "scale": 2, "dropout": 1.5}}, "dropout"),
    ],
)
def test_mlx_settings_are_refused_by_name(stock, base, settings, words):
    configure(stock, **settings)
    with pytest.raises(HarnessError, match=words):
        check_base(read_adapter(stock), base)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda old: {name: old[name] for name in old if name != f"{Q}.lora_b"}, "lacks the tensor"),
        (lambda old: {name: old[name] for name in old if Q not in name}, f"lacks weights for {Q}"),
        (lambda old: {name: old[name] for name in old if "q_proj" not in name}, "lacks weights for .*q_proj"),
        (lambda old: {name: old[name] for name in old if "layers.2" not in name}, "lacks weights"),
        (lambda old: old | {"lm_head.lora_a": old[f"{Q}.lora_a"]}, "lm_head"),
        (lambda old: old | {f"{Q}.lora_a": old[f"{Q}.lora_a"] * np.nan}, "not finite"),
        (lambda old: {}, "holds no weights"),
    ],
)
def test_exactly_the_expected_tensors_are_required(stock, base, change, words):
    rewrite(stock, change)
    with pytest.raises(HarnessError, match=words):
        check_base(read_adapter(stock), base)


def test_an_adapter_knows_the_precision_that_it_was_trained_at(ours, peft, tmp_path):
    with open_tiny(tmp_path / "packed", "4bit") as packed:
        write_adapter(tmp_path / "on-4-bits", random_lora(packed.model), packed, {})
    assert [trained_precision(read_adapter(one)) for one in (ours, tmp_path / "on-4-bits", peft)] == [
        "full",
        "4bit",
        "full",
    ]
    copy = str(next((tmp_path / "cache").rglob("mlx-4bit")))
    names = {
        "Qwen/Qwen3-4B": "full",
        "mlx-community/Qwen3-4B-8bit": "full",
        "unsloth/Qwen3-4B-bnb-4bit": "4bit",
        copy: "4bit",
    }
    assert {name: trained_precision(replace(read_adapter(peft), base=name)) for name in names} == names
    (peft / "README.md").write_text("- load_in_4bit: True")
    assert trained_precision(read_adapter(peft)) == "4bit"


def test_a_pickle_is_never_loaded(peft):
    (peft / "adapter_model.safetensors").rename(peft / "adapter_model.bin")
    with pytest.raises(HarnessError, match="Only safetensors"):
        read_adapter(peft)


@pytest.mark.parametrize("name", ["adapters.safetensors", "adapter_config.json", "training.json"])
def test_a_file_cut_short_is_named(ours, name):
    (ours / name).write_bytes((ours / name).read_bytes()[:-20])
    with pytest.raises(HarnessError, match=f"{name}: damaged"):
        read_adapter(ours)


def test_a_record_vouches_only_for_its_own_weights(ours):
    rewrite(ours, lambda old: old | {f"{Q}.lora_a": 2 * old[f"{Q}.lora_a"]})
    with pytest.raises(HarnessError, match="describes other weights"):
        read_adapter(ours)


@pytest.mark.parametrize("name", ["other", "tiny"])
def test_another_base_of_the_same_shape_is_refused_unless_asked_for(ours, peft, tmp_path, name):
    with open_tiny(tmp_path / name, seed=1) as other:
        for adapter in map(read_adapter, (ours, peft)):
            with pytest.raises(HarnessError, match=r"`model`.*`any_base = true`"):
                check_base(adapter, other)
            assert "any_base" in check_base(adapter, other, any_base=True)[0]


def test_a_base_that_goes_unnamed_or_has_other_shapes_is_refused(peft, base, tmp_path):
    adapter = read_adapter(peft)
    with pytest.raises(HarnessError, match="does not name its base"):
        check_base(replace(adapter, base=""), base)
    with open_tiny(tmp_path / "wide", width=128) as wide, pytest.raises(HarnessError, match="is 128 by 64"):
        check_base(adapter, wide, any_base=True)


def test_a_moved_base_is_known_and_another_quantization_is_told(ours, tmp_path):
    with open_tiny(tmp_path / "moved", "4bit") as moved:
        (notice,) = check_base(read_adapter(ours), moved)
    assert "then: none; now: mlx affine 4-bit" in notice


def test_the_card_has_the_facts_and_neither_paths_nor_prose(ours):
    write_card(ours, "promising")
    write_card(ours)
    card = (ours / "README.md").read_text()
    assert all(fact in card for fact in ("tiny", "rank 4", "d47a", "promising", 'schedule = "linear"'))
    assert "/" not in card
    assert "Secret" not in card
