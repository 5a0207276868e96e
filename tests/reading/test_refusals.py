import gzip
import struct
import zipfile

import cv2
import imagecodecs
import pytest
from PIL import Image
from pydicom import uid

from mandiscan import Refusal
from mandiscan.reading import read
from tests.support import forms
from tests.support.forms import built, clean, compressed, dataset, dicom, encoded, refusal, zipped


def with_member_field(offset, value):
    """A ZIP with one field of its directory entry changed."""
    data = bytearray(zipped([dicom()]))
    struct.pack_into("<H", data, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(data)


def flipped_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def stream_cut(syntax, encode):
    """The DICOM file is whole, but the compressed stream in it is not."""
    return compressed(dataset(), syntax, lambda frame: (data := encode(frame))[: len(data) * 9 // 10])


def two_pages():
    image = Image.fromarray(clean())
    return forms.saved(image, "TIFF", save_all=True, append_images=[image.rotate(2)])


FAULTS = {
    "empty_file": (lambda: b"", "empty_file"),
    "text_file": (lambda: b"Dear colleague", "unsupported_format"),
    "pdf": (lambda: forms.PDF, "unsupported_format"),
    "gzip": (lambda: gzip.compress(b"x"), "unsupported_format"),
    "empty_zip": (lambda: zipped([]), "no_image"),
    "zip_of_documents": (lambda: zipped([forms.PDF, b"notes"]), "no_image"),
    "cd_without_images": (forms.dicomdir, "no_image"),
    "encrypted_zip": (lambda: with_member_field(8, 1), "encrypted_archive"),
    "lzma_zip": (lambda: zipped([b"x"], zipfile.ZIP_LZMA), "unsupported_compression"),
    "stored_zip_with_a_flipped_bit": (
        lambda: flipped_bit(zipped([dicom()], zipfile.ZIP_STORED)),
        "damaged_file",
    ),
    "stored_zip_of_a_tiff_with_a_flipped_bit": (
        lambda: flipped_bit(
            zipped(
                [cv2.imencode(".tif", clean(), [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()],
                zipfile.ZIP_STORED,
            )
        ),
        "damaged_file",
    ),
    "deflated_zip_with_a_wrong_crc": (lambda: with_member_field(16, 7), "damaged_file"),
    "png_with_a_flipped_bit": (lambda: flipped_bit(built("png")), "damaged_file"),
    "jpeg_ending_in_zeros": (lambda: built("jpeg")[:-99_999] + bytes(99_999), "damaged_file"),
    "dicom_cut_in_its_file_meta": (lambda: dicom()[:180], "damaged_file"),
    "pixel_data_shorter_than_stated": (lambda: dicom(PixelData=clean()[:-1].tobytes()), "damaged_file"),
    "pixel_data_twice_as_long_as_stated": (lambda: dicom(PixelData=clean().tobytes() * 2), "damaged_file"),
    "no_pixel_data": (lambda: dicom(PixelData=None), "damaged_file"),
    "jpeg_stream_cut": (lambda: stream_cut(uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode), "damaged_file"),
    "jpeg_ls_stream_cut": (lambda: stream_cut(uid.JPEGLSLossless, imagecodecs.jpegls_encode), "damaged_file"),
    "rle_stream_cut": (lambda: stream_cut(uid.RLELossless, forms.rle), "damaged_file"),
    "jpeg_stream_of_another_size": (
        lambda: compressed(
            dataset(), uid.JPEGBaseline8Bit, lambda frame: imagecodecs.jpeg8_encode(frame.T.copy())
        ),
        "damaged_file",
    ),
    "video": (
        lambda: compressed(dataset(), uid.MPEG2MPML, lambda frame: b"video!"),
        "unsupported_compression",
    ),
    "absurd_pixel_aspect": (lambda: dicom(PixelSpacing=[0.1, 1]), "implausible_scale"),
    "intraoral_film": (lambda: dicom(clean()[:600, :800], Modality="IO"), "not_panoramic"),
    "mammogram": (lambda: dicom(Modality="MG"), "unsupported_modality"),
    "two_dicom_panoramics": (lambda: zipped([dicom(), dicom(~clean())]), "several_images"),
    "two_pictures": (lambda: zipped([built("png"), built("jpeg")]), "several_images"),
    "dicom_and_picture": (lambda: zipped([dicom(), built("jpeg")]), "several_images"),
    "two_frames": (lambda: dicom(clean()[None].repeat(2, 0)), "several_images"),
    "tiff_of_two_panoramics": (two_pages, "several_images"),
    "slices_as_pictures": (
        lambda: zipped([encoded(".jpg", clean()[n : n + 99, :99]) for n in range(9)]),
        "several_images",
    ),
    "two_patients": (lambda: zipped([dicom(), dicom(PatientID="OTHER")]), "several_patients"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_is_refused(name):
    build, code = FAULTS[name]
    assert refusal(build()).code == code


def test_a_pdf_is_named():
    assert "PDF" in refusal(forms.PDF).detail


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
@pytest.mark.parametrize(
    "name",
    [
        "png",
        "jpeg",
        "jpeg_progressive",
        "tiff",
        "tiff_rgba",
        "bmp",
        "webp",
        "png_in_a_zip",
        "dx",
        "no_file_meta",
        "deflated",
        "rle",
        "jpeg_baseline",
        "jpeg_lossless_in_fragments",
        "jpeg_ls",
        "htj2k",
    ],
)
def test_a_truncated_file_is_never_half_decoded(name, share):
    data = built(name)
    assert refusal(data[: round(share * len(data))]).code == "damaged_file"


@pytest.mark.parametrize("name", ["png", "dx"])
def test_a_panoramic_is_not_a_scan(name):
    assert refusal(built(name), kind="cbct").code == "wrong_kind"


def test_a_missing_file_is_not_named(tmp_path):
    refused = refusal(tmp_path / "Jane Doe.png")
    assert refused.code == "unreadable_file"
    assert "Jane" not in refused.detail


def test_names_in_an_archive_never_become_paths(tmp_path, monkeypatch):
    (tmp_path / "inside").mkdir()
    monkeypatch.chdir(tmp_path / "inside")
    archive = zipped({"../up.png": built("png"), str(tmp_path / "absolute"): b"x", "..\\windows": b"x"})
    assert read([zipped({"../inner.zip": archive})]).pixels.shape == clean().shape
    assert list(tmp_path.rglob("*")) == [tmp_path / "inside"]


@pytest.mark.parametrize("build", [lambda: dicom()[:-99], lambda: dicom(Modality="MR")])
def test_the_patient_is_known_even_if_the_image_is_refused(build):
    headers = []
    with pytest.raises(Refusal):
        read([build()], on_header=headers.append)
    assert [header.patient.id for header in headers] == ["PHANTOM"]
