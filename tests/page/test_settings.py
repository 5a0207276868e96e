"""The administrator's screens."""

import io

from PIL import Image
from playwright.sync_api import expect

from tests.support.instances import blank_slices
from tests.support.pacs import stow
from tests.support.service import free_port, wait_for


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def test_the_clinic_its_keys_and_the_audit_trail(page, clinic):
    admin = clinic.client()
    go(page, "Settings")
    page.get_by_label("Name").fill("Harbour Dental")
    page.get_by_label("Address").fill("1 Quay Street\nGalway")
    Image.new("RGB", (240, 80), "teal").save(logo := io.BytesIO(), "PNG")
    page.locator(".settings input[type=file]").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": logo.getvalue()}
    )
    expect(page.get_by_alt_text("The clinic's logo")).to_be_visible()
    press(page, "Save")
    wait_for(lambda: admin.get("/v1/clinic").json()["address"] == "1 Quay Street\nGalway")

    go(page, "Keys")
    press(page, "Make a key")
    page.get_by_label("Who or what will use it").fill("<b>Reception</b>")
    press(page, "Make key")
    holder = {"Authorization": f"Bearer {page.get_by_label('The key of').input_value()}"}
    press(page, "Close")
    assert admin.get("/v1/me", headers=holder).json()["expires_at"]
    admin.get(f"/v1/analyses/{clinic.submit(b'image', patient_id='P7').json()['id']}", headers=holder)
    press(page, "Revoke")
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("<b>Reception</b>")).to_have_count(0)
    assert admin.get("/v1/me", headers=holder).status_code == 401

    go(page, "Audit trail")
    page.get_by_label("Patient ID").fill("P7")
    press(page, "Search")
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(["Read", "Submitted"])
    expect(page.locator("tbody tr").first).to_contain_text("<b>Reception</b>")
    with page.expect_download() as saved:
        press(page, "Export CSV")
    assert len(saved.value.path().read_text().splitlines()) == 3


def test_destinations_failed_deliveries_and_skipped_instances(page, clinic):
    port = str(free_port())
    url, listener = f"http://127.0.0.1:{port}/", {"Host": "127.0.0.1", "Port": port}
    forms = {
        "cstore": listener | {"AE title": "ARCHIVE"},
        "stow": {"DICOMweb address": url, "User name": "us", "Password": "pw"},
        "hl7": listener,
        "fhir": {"FHIR base address": url, "Systems of patient IDs": "NORTH = urn:oid:1.2\n=urn:oid:1.3"},
        "webhook": {"Address": url, "Signing secret": "s" * 16},
    }
    page.goto("/#settings=destinations")
    for kind, fields in forms.items():
        press(page, "Add a destination")
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Name", exact=True).fill(f"to-{kind}")
        dialog.locator("select[name=type]").select_option(kind)
        for label, value in fields.items():
            dialog.get_by_label(label, exact=label == "Port").fill(value)
        press(page, "Save")
        expect(page.get_by_text(f"to-{kind}")).to_be_visible()
    saved = clinic.client().get("/v1/destinations").json()
    assert saved["to-fhir"]["patient_systems"] == {"NORTH": "urn:oid:1.2", "": "urn:oid:1.3"}
    page.get_by_role("row", name="to-fhir").get_by_role("button", name="Edit").click()
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert clinic.client().get("/v1/destinations").json() == saved
    press(page, "Test")
    expect(page.get_by_role("row", name="to-webhook")).to_contain_text("could not be reached")

    clinic.analyse(b"no image", patient_name="Silva^Ana")
    wait_for(lambda: clinic.client().get("/v1/analyses?failing_delivery=true").json()["items"])
    go(page, "Failed deliveries")
    expect(page.get_by_role("row", name="Silva, Ana")).to_contain_text(
        "to-webhook: The destination could not"
    )
    press(page, "Try now")
    expect(page.get_by_text("Trying again")).to_be_visible()

    (knee,) = blank_slices(1, Modality="MR")
    stow(clinic, knee)
    wait_for(lambda: clinic.client().get("/v1/skipped").json()["items"])
    go(page, "Skipped instances")
    expect(page.get_by_text(knee.SOPInstanceUID)).to_be_visible()
    for name in saved:
        clinic.client().delete(f"/v1/destinations/{name}")


def test_staff_have_no_settings(visitor, clinic):
    visitor.goto(f"/#settings=keys&key={clinic.key('staff')}")
    expect(visitor.get_by_text("Your role has no settings.")).to_be_visible()
    expect(visitor.get_by_role("link", name="Settings")).to_have_count(0)
