"""Going on from checkpoints."""

import shutil

import pytest
from jobs import ADAM, BUILD, ROOT, run, write_digits

# Dropout, shuffling, crops and Adam are all on. An epoch is 7 steps, the last of them short.
SMALL = ("--image-size", 8, "--batch-size", 16, "--random-crop", 0.8, "--threads", 1)
KEEP_ALL = ("--checkpoint-every", 1, "--keep-checkpoints", 100)


def checkpoint(out, step):
    return out / "checkpoints" / f"step-{step:08}.safetensors"


def kept(out):
    return sorted(int(file.stem.removeprefix("step-")) for file in (out / "checkpoints").glob("*.safetensors"))


def contents(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}


def as_if_killed(job, step, to):
    """A copy of a run with no checkpoint after this step, and half a line at the end of its metrics."""
    shutil.copytree(job.out, to)
    (to / "model.safetensors").unlink()
    for later in kept(to):
        if later > step:
            checkpoint(to, later).unlink()
    with (to / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step":')
    return to


def resume(train, out, *flags, **options):
    job = train(*flags, "--out", out, **options)
    job.out = out
    return job


@pytest.mark.parametrize(("ranks", "steps"), [(None, [1, 5, 7, 8, 12]), (3, [5])])
def test_a_resumed_run_ends_with_the_bits_and_the_metrics_of_an_unbroken_one(train, tmp_path, ranks, steps):
    flags = (*SMALL, "--max-steps", 12, "--log-every", 3)
    whole = train(*flags, *KEEP_ALL, ranks=ranks)
    for step in steps:
        job = resume(train, as_if_killed(whole, step, tmp_path / f"from{step}"), *flags, ranks=ranks)
        assert (job.summary["status"], job.summary["resumed_from"]) == ("finished", step)
        assert job.model == whole.model
        assert job.summary["test"] == whole.summary["test"]
        assert (job.out / "metrics.jsonl").read_text() == (whole.out / "metrics.jsonl").read_text()


def test_a_run_of_8_ranks_goes_on_with_3_and_with_1(train, tmp_path):
    flags = (*SMALL, *ADAM, "--max-steps", 7)
    whole = train(*flags, "--checkpoint-every", 4, ranks=8)
    for ranks in (3, 1):
        job = resume(train, as_if_killed(whole, 4, tmp_path / f"on{ranks}"), *flags, ranks=ranks)
        assert job.summary["resumed_from"] == 4
        assert job.losses == pytest.approx(whole.losses, abs=1e-4)


def test_a_job_system_goes_on_in_a_new_result_folder(data, tmp_path):
    def job(result, steps, checkpoints):
        folders = {"DATA_DIR": data, "RESULT_DIR": result, "CHECKPOINT_DIR": checkpoints, "LOG_DIR": "logs"}
        env = {name: str(tmp_path / folder) for name, folder in folders.items()}
        flags = ["--model", "softmax", *ADAM, "--threads", 1, "--device", "cpu", "--batch-size", 4, "--no-eval"]
        return run([BUILD / "train_mnist", *flags, f"--MAX_STEPS={steps}"], tmp_path / result, env=env)

    assert job("first", 1000, "shared").summary["steps"] == 1000
    second = job("second", 2000, "shared")
    assert (second.summary["resumed_from"], second.summary["steps"]) == (1000, 2000)
    assert second.metrics()[0]["step"] == 1010
    assert second.model == job("whole", 2000, "other").model
    assert not (second.out / "checkpoints").exists()
    assert len(list((tmp_path / "logs").glob("*tfevents*"))) == 3


def test_a_finished_run_says_so_and_changes_nothing(train):
    first = train(*SMALL, "--max-steps", 3)
    before = contents(first.out)
    for ranks in (None, 2):
        again = resume(train, first.out, *SMALL, "--max-steps", 3, ranks=ranks)
        assert (again.status, again.stdout.count("is finished, after 3 steps")) == (0, 1)
    assert contents(first.out) == before


def test_another_batch_size_takes_up_the_epoch_where_it_was(train):
    first = train("--model", "softmax", "--batch-size", 16, "--max-steps", 2)
    job = resume(train, first.out, "--model", "softmax", "--batch-size", 50, "--epochs", 2)
    assert [(line["epoch"], line["count"]) for line in job.metrics()] == [
        (1, 16),
        (1, 16),
        (1, 50),
        (1, 18),
        (2, 50),
        (2, 50),
    ]
    assert "batch_size 16 to 50" in job.stdout


def flip_a_bit(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: old[: len(old) // 2],
        lambda old: b"",
        lambda old: flip_a_bit(old, len(old) - 9),
        lambda old: flip_a_bit(old, old.index(b'row\\":') + 6),
    ],
    ids=["cut", "empty", "weight", "position"],
)
def test_a_damaged_checkpoint_gives_a_warning_and_the_one_before(train, tmp_path, damage):
    flags = ("--model", "softmax", "--batch-size", 16, "--max-steps", 6, "--checkpoint-every", 2)
    whole = train(*flags)
    out = as_if_killed(whole, 4, tmp_path / "hurt")
    checkpoint(out, 4).write_bytes(damage(checkpoint(out, 4).read_bytes()))
    job = resume(train, out, *flags)
    assert f"Warning  {checkpoint(out, 4)}" in job.stdout
    assert (job.summary["resumed_from"], job.model, job.losses) == (2, whole.model, whole.losses)


def test_with_no_sound_checkpoint_nothing_is_overwritten(train):
    first = train("--model", "softmax", "--max-steps", 2)
    checkpoint(first.out, 2).write_bytes(b"lost")
    before = contents(first.out)
    resume(train, first.out, "--model", "softmax", "--max-steps", 4).assert_refused("no sound checkpoint")
    assert contents(first.out) == before


def test_a_checkpoint_of_a_later_release_is_not_taken_for_damage(train):
    first = train("--model", "softmax", "--max-steps", 2, "--checkpoint-every", 1)
    newest = checkpoint(first.out, 2)
    newest.write_bytes(newest.read_bytes().replace(b'\\"format_version\\":2', b'\\"format_version\\":7'))
    resume(train, first.out, "--model", "softmax", "--max-steps", 4).assert_refused("format version 7", "upgrade")


def test_the_checkpoint_of_another_run_is_refused(train, tmp_path):
    flags = ("--model", "softmax", "--max-steps", 4)
    first = train(*flags, "--max-steps", 2)
    before = contents(first.out)
    for other, words in (
        (("--model", "cnn"), ['its model is "softmax", not "cnn"']),
        (("--image-size", 14), ["image_size"]),
        (("--optimizer", "sgd"), ["optimizer"]),
        (("--data", write_digits(tmp_path / "other", train=101)), ["other data"]),
        (("--seed", 1), ["seed"]),
        (("--val-split", 10), ["--val-split"]),
    ):
        resume(train, first.out, *flags, *other).assert_refused(str(checkpoint(first.out, 2)), *words)
    assert contents(first.out) == before


def test_a_shared_checkpoint_folder_does_not_overwrite_another_run(train, tmp_path):
    flags = ("--model", "softmax", "--max-steps", 2, "--checkpoint-dir", tmp_path / "shared")
    train(*flags)
    other = train("--model", "softmax", "--max-steps", 1, "--seed", 5)
    resume(train, other.out, *flags).assert_refused("holds a trained model", "seed")


def test_the_last_few_and_the_best_are_kept(train):
    # So high a rate makes the validation loss jump about.
    job = train("--model", "softmax", "--optimizer", "adam", "--lr", 0.1, "--val-split", 40, "--max-steps", 20,
                "--eval-every", 1, "--checkpoint-every", 5, "--keep-checkpoints", 2)  # fmt: skip
    best = min(job.metrics("validation"), key=lambda line: line["loss"])
    assert job.summary["best"] == {name: best[name] for name in ("step", "loss", "accuracy")}
    assert best["step"] < 15
    assert kept(job.out) == [best["step"], 15, 20]


def test_a_checkpoint_serves_as_starting_weights(train):
    first = train(*SMALL, "--max-steps", 2)
    assert train(*SMALL, "--max-steps", 1, "--lr", 0, "--init", checkpoint(first.out, 2)).model == first.model


def test_a_model_without_a_checkpoint_is_never_overwritten(tmp_path):
    out = shutil.copytree(ROOT / "tests/samples/v1/run", tmp_path / "run")
    model = (out / "model.safetensors").read_bytes()
    command = [BUILD / "train_mnist", "--model", "softmax", "--device", "cpu", "--data", "data/mnist", "--out", out]
    assert "is finished" in run([*command, "--epochs", 1], out, cwd=ROOT).stdout
    run([*command, "--epochs", 2], out, cwd=ROOT).assert_refused("no checkpoint to go on from", "--init")
    assert (out / "model.safetensors").read_bytes() == model


def test_a_checkpoint_of_format_1_resumes(train, tmp_path):
    """The sample is step 2 of this command."""
    flags = ("--model", "softmax", "--image-size", 4, *ADAM, "--lr", 0.1, "--batch-size", 16, "--max-steps", 5)
    shutil.copytree(ROOT / "tests/samples/v1/checkpoints", tmp_path / "old/checkpoints")
    job = resume(train, tmp_path / "old", *flags)
    assert job.summary["resumed_from"] == 2
    assert job.losses == pytest.approx(train(*flags).losses[2:], abs=1e-4)
