from pipeline.training.progress_bar import ProgressBar


def test_the_time_left_leaves_the_start_up_out(caplog):
    caplog.set_level("INFO")
    with ProgressBar() as bar:
        for step, seconds in ((1, 61), (11, 71)):
            figures = {"loss": 2, "tokens_per_second": 1000}
            bar.record(step, {**figures, "progress": step / 100, "seconds": seconds})
    assert caplog.messages == [
        "  1%  step 1  loss 2.000  1,000 tokens/s",
        "Training should take about 89 more seconds.",
        " 11%  step 11  loss 2.000  1,000 tokens/s  0:01:29 left",
    ]
