"""What goes wrong shows in the metrics, and sets off the example alert rules."""

import json
import re
import subprocess

import httpx
from prometheus_client.parser import text_string_to_metric_families

from mandiscan.clinics import keys
from tests.support.outside import REPOSITORY, program
from tests.support.service import free_port, panoramic_dicom, wait_for

RULES = REPOSITORY / "docs/alerts.yml"


def samples(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    every = [sample for family in families for sample in family.samples if sample.name == f"mandiscan_{name}"]
    return [sample for sample in every if labels.items() <= sample.labels.items()]


def total(client, name, **labels):
    return sum(sample.value for sample in samples(client, name, **labels))


def check_alerts(folder, series, firing):
    """After an hour of these series, by promtool's evaluation, exactly these alerts fire."""
    count = 'count by (alertname) (ALERTS{alertstate="firing"})'
    expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": count, "eval_time": "1h", "exp_samples": expected}],
    }
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run = subprocess.run(
        [program("promtool"), "test", "rules", folder / "test.yml"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_destination_and_an_archive_that_are_down_set_off_alerts(service, clinic, tmp_path):
    admin, nowhere = clinic.client(), f"http://127.0.0.1:{free_port()}"
    hook = {"type": "webhook", "url": nowhere, "secret": "s" * 16}
    admin.put("/v1/destinations/records", json=hook).raise_for_status()
    admin.put("/v1/sources/old", json={"type": "dicomweb", "url": nowhere}).raise_for_status()
    assert [sample.value for sample in samples(admin, "deliveries_failing")] == [0]
    verdicts = total(admin, "verdicts_total", kind="panoramic")
    screening = admin.post("/v1/screenings", json={"source": "old"}).raise_for_status().json()
    analysis = clinic.analyse(panoramic_dicom())

    wait_for(lambda: total(admin, "deliveries_failing") == total(admin, "screenings_failing") == 1)
    assert total(admin, "deliveries_pending", destination="records") == 1
    assert total(admin, "delivery_attempts_total", outcome="failed") >= 1
    assert total(admin, "verdicts_total", kind="panoramic") > verdicts
    failed = admin.get("/v1/analyses?failing_delivery=true").json()["items"]
    assert [one["id"] for one in failed] == [analysis["id"]]

    text = admin.get("/metrics").text
    own = dict(line.rsplit(" ", 1) for line in text.splitlines() if clinic.name in line)
    series = {name: f"{value}+0x60" for name, value in own.items()}
    check_alerts(tmp_path, series, ["MandiscanDeliveriesFailing", "MandiscanScreeningFailing"])
    declared = set(re.findall(r"# TYPE (\w+)", text))
    assert set(re.findall(r"mandiscan_\w+", RULES.read_text())) <= declared

    assert clinic.name not in service.new_clinic().client().get("/metrics").text
    operator = keys.create(service.store, "default", "read")[0]
    assert clinic.name in httpx.get(f"{service.url}/metrics", auth=("", operator), trust_env=False).text

    admin.post(f"/v1/screenings/{screening['id']}/cancel")
    admin.delete(f"/v1/cases/{analysis['case_id']}").raise_for_status()
    assert total(admin, "deliveries_failing") == total(admin, "deliveries_pending") == 0


def test_the_other_rules_fire_on_trouble_and_not_on_a_usual_day(tmp_path):
    usual = {
        'up{job="mandiscan"}': "1+0x60",
        "mandiscan_workers": "1+0x60",
        'mandiscan_oldest_waiting_seconds{queue="cbct"}': "30+0x60",
        "mandiscan_storage_free_bytes": "50000000000+0x60",
        'mandiscan_analyses_total{kind="panoramic",outcome="succeeded"}': "0+10x60",
        'mandiscan_analyses_total{kind="panoramic",outcome="not_panoramic"}': "0+1x60",
        'mandiscan_verdicts_total{kind="panoramic",verdict="no_thinning"}': "0+8x60",
        'mandiscan_verdicts_total{kind="panoramic",verdict="low_bmd_suspected"}': "0+2x60",
        'mandiscan_refused_requests_total{reason="no_key"}': "0+1x60",
    }
    check_alerts(tmp_path, usual, [])
    values = ["0+0x60", "0+0x60", "0+60x60", "1000+0x60", "0+10x60", "0+9x60", "0+2x60", "0+8x60", "0+50x60"]
    trouble = dict(zip(usual, values, strict=True))
    trouble['mandiscan_analyses_total{kind="cbct",outcome="worker_lost"}'] = "_x50 1+0x10"
    others = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    check_alerts(tmp_path, trouble, others - {"MandiscanDeliveriesFailing", "MandiscanScreeningFailing"})
