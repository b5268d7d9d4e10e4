"""The audit and the counts, on generated data."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.answers import record_answer

from everylabel.common.messages import InputError
from everylabel.counts.census import NO_AUDIT, Audited, Census, Confirmed
from everylabel.counts.draw import MOST_FRAMES, Sampler, reached
from everylabel.counts.prediction_powered import Sample, estimate_shares
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior
from everylabel.metrics.intervals import wilson_interval
from everylabel.model.fit import FitOptions, fit
from everylabel.report.wording import printed

EDGES = [("gull", "bird"), ("tern", "bird"), ("fox", "mammal"), ("lynx", "mammal")]
TREE = Hierarchy.from_edges(EDGES)
SHARES = {"gull": 0.6, "tern": 0.3, "fox": 0.095, "lynx": 0.005}


def census_of(said, unit_of, groups="", confirmed=None, **of_posterior):
    """A model that is sure of the nodes `said`."""
    count, columns = len(said), TREE.leaf_column[said][:, None]
    posterior = Posterior(columns, np.ones((count, 1), np.float32), np.zeros(count, np.float32), 0, np.ones(4), 0, said)
    groups = np.broadcast_to(np.array(groups, object), count)
    confirmed = confirmed or Confirmed(*np.zeros((2, count), np.int64))
    return Census(TREE, replace(posterior, **of_posterior), unit_of, groups, confirmed)


def test_without_useful_predictions_the_interval_is_wilsons():
    hits = np.array([4, 30, 150, 296])
    answers, nothing = sparse.csr_array((np.arange(300)[:, None] < hits) * 1.0), sparse.csr_array((300, 4))
    estimate = estimate_shares(Sample(answers, answers, answers, nothing, np.ones(300), np.ones(9), 1), np.zeros(4))
    np.testing.assert_allclose(100 * np.array(estimate), [hits / 3, *wilson_interval(hits, 300)])


@pytest.mark.parametrize("longest_burst", [1, 14])
def test_intervals_hold_for_a_model_that_is_sure_and_never_sees_the_rare_class(longest_burst):
    rng = np.random.default_rng(0)
    species = TREE.index(rng.choice(list(SHARES), 3000, p=list(SHARES.values())))
    unit_of = np.repeat(np.arange(3000), rng.integers(1, longest_burst + 1, 3000))
    gull, tern, lynx = TREE.index(["gull", "tern", "lynx"])
    said = np.where((species == lynx) | ((species == tern) & (rng.random(3000) < 0.2)), gull, species)[unit_of]
    census, truth = census_of(said, unit_of), species[unit_of]
    true = {"": TREE.ancestors[truth].sum(axis=0), "events_": TREE.ancestors[species].sum(axis=0)}
    held, widths = [], []
    for _ in range(80):
        sampler = Sampler(unit_of, rng.random(len(truth)))
        drawn = sampler.drawn(sampler.threshold_for(200))
        audited = Audited(drawn, truth[drawn])
        counts, (_, low, high) = census.counts(audited), census.accuracy(audited)
        kinds = [kind for kind in true if f"{kind}low" in counts]
        inside = [(counts[f"{kind}low"] <= true[kind]) & (true[kind] <= counts[f"{kind}high"]) for kind in kinds]
        held.append(np.r_[*inside, low <= np.mean(said == truth) <= high])
        widths.append((counts.high - counts.low)[gull] / len(truth))
    assert np.mean(held, axis=0).min() >= 0.88
    lengths = np.bincount(unit_of)
    variance_alone = 0.6 * 0.4 / 200 * np.mean(lengths**2) / np.mean(lengths) ** 2
    assert np.mean(widths) < 0.7 * 2 * 1.96 * np.sqrt(variance_alone)


def test_a_full_audit_counts_exactly_and_a_coarse_answer_leaves_only_its_own_classes_open():
    census = census_of(TREE.index(["gull"] * 5), np.array([0, 0, 1, 1, 2]), ["north"] * 4 + ["south"])
    audited = Audited(np.arange(5), TREE.index(["gull", "fox", "fox", "fox", "bird"]))
    counts = census.counts(audited).set_index("class")
    assert counts.loc["fox"].tolist() == [3, 3, 3, 2, 2, 2, "true"]
    assert counts.loc["bird", ["low", "high"]].tolist() == [2, 2]
    assert counts.loc[["gull", "tern"], ["low", "high"]].to_numpy().tolist() == [[1, 2], [0, 1]]
    assert census.accuracy(audited) == pytest.approx((1 / 4, 1 / 5, 2 / 5), abs=1e-4)
    by_group = census.counts_by_group(audited.select(np.arange(5) < 4)).set_index(["group", "class"])
    assert by_group.loc[("north", "fox")].tolist() == [3, 3, 3, 2, 2, 2, "true"]
    assert by_group.loc[("south", "gull"), ["count", "checked"]].tolist() == [1, "false"]
    assert by_group.loc["south"].low.isna().all()


def test_confirmed_images_bound_the_counts_though_the_model_and_the_sample_have_missed_them():
    unit_of, confirmed = np.arange(1000) // 5, np.zeros(1000, np.int64)
    confirmed[900:908], confirmed[950] = TREE.index(["lynx"]), TREE.index(["mammal"])[0]  # eight lynxes in two bursts
    confirmed[200:900] = gulls = TREE.index(["gull"])
    census = census_of(gulls.repeat(1000), unit_of, confirmed=Confirmed(confirmed, confirmed))
    for audited in (NO_AUDIT, Audited(np.arange(150), gulls.repeat(150))):
        counts = census.counts(audited).set_index("class")
        assert counts.loc["lynx", ["count", "events"]].tolist() == pytest.approx([8.5, 2], abs=0.5)
        assert counts["count"][["gull", "mammal", "(root)"]].tolist() == [991, 9, 1000]
    assert counts.loc["lynx", ["low", "events_low"]].tolist() == [8, 2]
    assert counts.loc["gull", "high"] == 991
    assert counts.loc["gull", "low"] >= 850

    in_grids = replace(census, confirmed=Confirmed(confirmed, 0 * confirmed)).counts(audited).set_index("class")
    assert in_grids.low.equals(counts.low)
    assert in_grids.high["gull"] == 1000  # a grid rules nothing out


def test_a_false_alarm_in_the_sample_does_not_cancel_a_rare_class():
    said = TREE.index(["lynx"] * 2 + ["gull"] * 992 + ["lynx"] * 6)
    counts = census_of(said, np.arange(1000)).counts(Audited(np.arange(50), said[2:52])).set_index("class")
    assert 1 < counts["count"]["lynx"] < 6


@pytest.mark.parametrize("size", [0, 20, 60])
def test_species_add_up_to_their_group_and_images_fit_into_their_events(size):
    rng, unit_of = np.random.default_rng(size), np.arange(600) // 4
    truth = TREE.index(rng.choice(list(SHARES), 150, p=list(SHARES.values())))[unit_of]
    # An unsure model, which lists two leaves for each image and leaves a tenth of the probability open.
    listed = {"columns": rng.random((600, 4)).argsort()[:, :2], "probabilities": 0.9 * rng.dirichlet([3, 1], 600)}
    census = census_of(truth, unit_of, unit_of // 50, given=0 * truth, **listed)
    drawn = np.flatnonzero(np.isin(unit_of, rng.permutation(150)[:size]))
    audited = Audited(drawn, truth[drawn])
    for counts in (census.counts(audited), *(own for _, own in census.counts_by_group(audited).groupby("group"))):
        counts = counts.set_index("class")
        images, events = counts["count"], counts.events
        assert images["(root)"] in (200, 600)
        for group, parts in {"bird": ["gull", "tern"], "mammal": ["fox", "lynx"], "(root)": ["bird", "mammal"]}.items():
            assert images[group] == pytest.approx(images[parts].sum(), abs=0.11)  # each is rounded
            assert events[group] >= events[parts].max()
        assert ((images / 4 - 0.1 <= events) & (events <= images) & (events >= images.clip(0, 1))).all()
        assert not ((images < counts.low) | (images > counts.high)).any()


def test_what_is_probably_not_on_the_list_is_counted_apart_from_the_species():
    said, is_stranger = TREE.index(["gull"] * 6 + ["fox"] * 2), np.arange(8) < 3
    given = np.where(is_stranger, TREE.index(["bird"]), said)
    doubts = {"given": given, "unlisted": 1.0 * is_stranger, "probabilities": 1.0 * ~is_stranger[:, None]}
    counts = census_of(said, np.arange(8) // 2, **doubts).counts().set_index("class")
    assert counts["count"][["bird", "gull", "tern", "unlisted bird", "fox"]].tolist() == [6, 3, 0, 3, 2]
    assert counts.events["unlisted bird"] == 2


def test_long_bursts_are_no_likelier_than_short_ones_and_each_image_has_its_stated_chance():
    unit_of, rng = np.repeat(np.arange(4), [1, 1, 3, 2 * MOST_FRAMES]), np.random.default_rng(0)
    times, stated = np.zeros(len(unit_of)), np.zeros(len(unit_of))
    for _ in range(500):
        sampler = Sampler(unit_of, rng.random(len(unit_of)))
        drawn = sampler.drawn(sampler.threshold_for(2))
        times[drawn] += 1
        stated[drawn] = sampler.probabilities(drawn)
    assert set(stated) == {0.5, 0.25}
    np.testing.assert_allclose(times / 500, stated, atol=0.07)


@pytest.mark.parametrize(("answered", "end"), [("111000", 3), ("110110", 5), ("110001", 2), ("000011", 0)])
def test_the_sample_is_a_start_of_the_list_with_its_gaps(answered, end):
    assert reached(np.arange(6)[::-1], np.array([mark == "1" for mark in answered])) == end


def write_survey(folder, truth, names=None):
    """Labels say only "bird" or "mammal", but for the first 8. The features of an image never change."""
    folder.mkdir(exist_ok=True)
    labels = [leaf if row < 8 else dict(EDGES)[leaf] for row, leaf in enumerate(truth)]
    names = names or [f"{row}.jpg" for row in range(len(truth))]
    pd.DataFrame({"image": names, "label": labels}).to_csv(folder / "labels.csv", index=False)
    pd.DataFrame(EDGES, columns=["child", "parent"]).to_csv(folder / "hierarchy.csv", index=False)
    np.save(folder / "features.npy", np.random.default_rng(0).normal(size=(len(truth), 8)))  # they tell nothing
    return dict(zip(names, truth, strict=True))


@pytest.mark.slow
def test_an_audit_from_the_draw_to_its_extension_over_renamed_and_added_images(tmp_path):
    data, model, species = tmp_path / "survey", tmp_path / "model", [*SHARES] * 30
    truth = write_survey(data, species[:80])

    def refit(**options):
        result = fit(data, model, FitOptions(method="marginal", **options))
        return result, pd.read_csv(model / "audit.csv"), pd.read_csv(model / "counts.csv", index_col="class")

    result, first, counts = refit(audit=40)
    assert set(first.probability) == {0.5}
    assert not counts.checked.any()
    assert counts.low.isna().all()
    unaided = dict(zip(result.refined.image, result.refined.best_leaf, strict=True))

    # Half-finished, and with answers for all other images too. The model that is judged has seen none of them.
    for image in first.image[:30]:
        record_answer(model, image, truth[image], "Ada", mode="audit")
    for image in sorted(truth.keys() - set(first.image)):
        record_answer(model, image, truth[image], "Ada")
    result, listed, counts = refit(audit=40)
    audit = json.loads((model / "model.json").read_text())["audit"]
    assert listed.equals(first)
    assert (audit["drawn"], audit["answered"]) == (40, 30)
    assert audit["top1"] == round(100 * np.mean([unaided[image] == truth[image] for image in first.image[:30]]), 2) < 80
    assert printed("fit_outcome", found=result).startswith(f"Audited accuracy: {audit['top1']:.1f}%")
    assert counts.checked.all()

    # Each old image is renumbered, and there are new ones, of which the audit takes its share.
    first.assign(note=first.image).to_csv(model / "audit.csv", index=False)
    write_survey(data, species, [f"{row + 1}.jpg" for row in range(120)])
    _, grown, _ = refit()
    number = grown.image.str.removesuffix(".jpg").astype(int)
    assert [f"{own - 1}.jpg" for own in number[number <= 80]] == first.image.tolist() == grown.note.dropna().tolist()
    assert 10 <= (number > 80).sum() <= 30
    _, extended, _ = refit(audit=90)
    assert len(extended) == 90
    assert extended.image[: len(grown)].equals(grown.image)

    # A fit to other images does not cost the audit.
    write_survey(data, species[:12], [f"other {row}.jpg" for row in range(12)])
    np.save(data / "features.npy", np.eye(12, 8) + 1)
    assert refit()[1].image.str.startswith("other").all()
    write_survey(data, species, [f"{row + 1}.jpg" for row in range(120)])
    assert refit()[1].image.equals(extended.image)

    (model / "audit_draw.json").unlink()
    with pytest.raises(InputError, match="how its images were drawn"):
        refit(audit=100)
    (model / "audit.csv").unlink()
    assert refit(audit=90)[1].image.tolist() != extended.image.tolist()


def test_an_earlier_answer_still_counts_for_the_model_once_a_blind_one_has_followed_it(tmp_path):
    data, model = tmp_path / "survey", tmp_path / "model"
    truth = write_survey(data, [*SHARES] * 10)
    model.mkdir()
    for image, leaf in truth.items():
        record_answer(model, image, leaf, "Ada")
    assert fit(data, model, FitOptions(method="marginal", audit=20)).facts["audit"]["answered"] == 0
    *listed, last = pd.read_csv(model / "audit.csv").image
    for image in listed:
        record_answer(model, image, truth[image], "Ada", mode="audit")
    record_answer(model, last, "", "Ada", mode="audit", off_list="unlisted", unlisted_name="otter")
    result = fit(data, model, FitOptions(method="marginal"))
    assert result.facts["audit"]["top1"] == 95
    assert result.sheets["counts.csv"].set_index("class").low["otter"] == 1


@pytest.mark.slow
def test_a_few_answers_check_nothing_and_grids_confirm_images_until_the_audit_contradicts_one(tmp_path):
    data, model = tmp_path / "survey", tmp_path / "model"
    truth = write_survey(data, [*SHARES] * 20)
    model.mkdir()
    for image in [image for image, leaf in truth.items() if leaf == "lynx"]:
        record_answer(model, image, "lynx", "Ben", mode="grid")

    def refit():
        result = fit(data, model, FitOptions(method="marginal", audit=30))
        return result.facts["audit"], pd.read_csv(model / "counts.csv", index_col="class")

    refit()
    first, *others = pd.read_csv(model / "audit.csv").image
    record_answer(model, first, truth[first], "Ada", mode="audit")
    audit, counts = refit()
    assert (audit["answered"], audit["top1"], counts.checked.any()) == (1, None, False)
    for image in others:
        record_answer(model, image, truth[image], "Ada", mode="audit")
    assert refit()[1].low["lynx"] >= 20
    record_answer(model, next(image for image in others if truth[image] == "lynx"), "fox", "Ada", mode="audit")
    audit, counts = refit()
    assert audit["contradicted_grid_answers"] == 1
    assert counts.low["lynx"] < 19


def test_answers_that_return_as_labels_do_not_reach_the_model_that_is_judged(tmp_path):
    data, model = tmp_path / "survey", tmp_path / "model"
    truth = write_survey(data, [*SHARES] * 10)
    fit(data, model, FitOptions(audit=30))
    for image in pd.read_csv(model / "audit.csv").image:
        record_answer(model, image, truth[image], "Ada", mode="audit")
    honest = fit(data, model, FitOptions()).facts["audit"]["top1"]

    # As after a tool has copied the results into its own labels, and renamed the images.
    copied = {"image": [f"new/{image}" for image in truth], "label": list(truth.values()), "annotator": "Ada"}
    pd.DataFrame(copied).to_csv(data / "labels.csv", index=False)
    assert fit(data, model, FitOptions()).facts["audit"]["top1"] == honest < 80
