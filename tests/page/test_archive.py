from playwright.sync_api import expect

from tests.support.instances import panoramic
from tests.support.orthanc import running_orthanc


def test_an_archive_is_added_counted_and_screened(page, tmp_path):
    with running_orthanc(tmp_path) as orthanc:
        orthanc.add(panoramic(2.4, PatientID="OLD"), panoramic(2.4, PatientID="YOUNG", PatientAge="030Y"))
        page.get_by_role("link", name="Archive").click()
        page.get_by_role("button", name="Add an archive").click()
        page.get_by_label("Name", exact=True).fill("pacs")
        page.get_by_label("Protocol").select_option("get")
        for label, value in {"Host": "127.0.0.1", "Port": orthanc.dicom_port, "AE title": "ORTHANC"}.items():
            page.get_by_role("dialog").get_by_label(label, exact=True).fill(str(value))
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Start a screening").click()
        page.get_by_role("button", name="Start", exact=True).click()

        expect(page.get_by_text("1 study to fetch")).to_be_visible()
        page.get_by_role("button", name="Fetch and analyse").click()
        expect(page.get_by_text("Finished")).to_be_visible()
    page.get_by_role("link", name="Open the worklist").click()
    expect(page.get_by_text("ID OLD")).to_be_visible()
