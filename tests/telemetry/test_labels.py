from whystop.telemetry.labels import Series


def test_past_its_ceiling_a_metric_keeps_only_the_labels_that_are_bounded():
    series = Series(lambda *labels: labels, ceiling=2, kept=(1,))
    found = [series[model, "max_tokens"] for model in ("a", "b", "c", "d", "a")]
    assert [labels[0] for labels in found] == ["a", "b", "overflow", "overflow", "a"]
    assert {labels[1] for labels in found} == {"max_tokens"}
    assert len(series) == 3
