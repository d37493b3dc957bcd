import json
import os
import sys

from pipeline import Translator
from pipeline.tracking.client import connect
from pipeline.tracking.courier import deliver_pending
from pipeline.tracking.journal import Journal
from pipeline.tracking.store import MLFLOW_ENVIRONMENT, Store
from tests.support.projects import run


def test_the_champion_translates_in_a_fresh_process(finished, tmp_path):
    texts = ["The dog sees the cat.", "", "A king."]
    program = f"""import json, sys, mlflow
model = mlflow.pyfunc.load_model("models:/demo@champion")
assert model.metadata.signature.inputs and model.metadata.signature.outputs
print(json.dumps(model.predict({texts})))
assert "mlartifacts" in sys.modules["pipeline"].__file__, "it carries its own code"
"""
    store = MLFLOW_ENVIRONMENT | {"MLFLOW_TRACKING_URI": Store(finished.root).uri}
    printed = run(sys.executable, "-c", program, cwd=tmp_path, env=store).stdout
    assert json.loads(printed) == Translator(finished / "artifacts/export").translate(texts)


def test_the_alias_moves_only_for_a_better_score_on_the_same_validation_set(finished, tmp_path):
    store = Store(tmp_path / "Bob's models: v2")
    offers = [("a", 20.0, 1), ("a", 20.0, 1), ("b", 90.0, 1), ("a", 20.5, 4), ("a", 9.0, 4)]
    for number, (valid_set, bleu, champion) in enumerate(offers):
        journal = Journal(store.run_folder(f"run{number}"))
        journal.append(status="FINISHED")
        for _ in range(2):  # as when a delivery is repeated
            journal.register(finished / "artifacts/export", valid_set, bleu)
        deliver_pending(store)
        found = connect(store).get_model_version_by_alias("Bob-s-models-v2", "champion")
        assert int(found.version) == champion
    assert len(connect(store).search_model_versions()) == len(offers)
    assert "MLFLOW_TRACKING_URI" not in os.environ, "the next project has a store of its own"


def test_a_registry_that_refuses_holds_up_no_metrics(finished, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.registry.model_name", lambda _: "no/such:name")
    journal = Journal((store := Store(tmp_path)).run_folder("run"))
    journal.register(finished / "artifacts/export", "a", 1.0)
    deliver_pending(store)
    assert "did not register" in (journal.folder / "registered.txt").read_text()
    assert store.pending() == []
