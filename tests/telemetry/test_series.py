from whystop.telemetry.series import Ceiling, Counter, Histogram, Metric, Registry


def test_past_its_ceiling_a_metric_keeps_only_the_labels_that_are_bounded():
    overflows = []
    ceiling = Ceiling(2, {"reason"}, lambda: overflows.append(1))
    metric = Metric(Registry({"service": "s"}), Counter, "stops_total", "", ("model", "reason"), ceiling=ceiling)
    for model in "abcda":
        metric[model, "max_tokens"].value += 1
    assert [(*point.labels.values(), point.value) for point in metric.read().points] == [
        ("s", "a", "max_tokens", 2),
        ("s", "b", "max_tokens", 1),
        ("s", "overflow", "max_tokens", 2),
    ]
    assert (len(metric), len(overflows)) == (2, 2)


def test_series_that_differ_only_in_a_label_that_is_left_out_are_one():
    metric = Metric(Registry({}), Histogram, "seconds", "", ("model", "team"), bounds=(1, 2), left_out={"team"})
    for team, seconds in (("a", 1), ("b", 1.5), ("c", 9)):
        metric["m", team].observe(seconds)
    [point] = metric.read().points
    assert (point.labels, point.counts, point.value) == ({"model": "m"}, (1, 1, 1), 11.5)
