"""One phantom panoramic in each form in which real ones arrive. A form is named for its oddity."""

import io
import zipfile
from functools import cache, partial

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from mandiscan import Refusal
from mandiscan.phantoms.dicom import panoramic_dataset
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading import read
from mandiscan.schemas.options import Options
from tests.support.instances import as_bytes

MM_PER_PX = 0.1
PDF = b"%PDF-1.7\n1 0 obj<</Type/Catalog>>endobj\n%%EOF\n"


@cache
def phantom():
    return draw_panoramic(3.6, mm_per_px=MM_PER_PX)


def clean():
    return phantom().pixels


def twelve_bit():
    return clean().astype(np.uint16) * 16


def three_channels():
    return np.dstack([clean()] * 3)


def refusal(*sources, **options):
    with pytest.raises(Refusal) as caught:
        read(sources, Options(**options))
    return caught.value


def zipped(members, method=zipfile.ZIP_DEFLATED):
    """`members` is a dict of names and bytes, or a list of bytes."""
    named = members if isinstance(members, dict) else {f"{n:05}": data for n, data in enumerate(members)}
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in named.items():
            archive.writestr(name, data)
    return file.getvalue()


def encoded(suffix, pixels=None, *flags):
    return cv2.imencode(suffix, clean() if pixels is None else pixels, flags)[1].tobytes()


def saved(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def changed(dataset, **attributes):
    """None removes an attribute."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def dataset(pixels=None, photometric="MONOCHROME2", bits=None, **attributes):
    result = panoramic_dataset(phantom())
    if pixels is not None:
        result.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    return changed(result, **attributes)


def dicom(*arguments, **attributes):
    return as_bytes(dataset(*arguments, **attributes))


def in_syntax(source, syntax):
    source.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.ExplicitVRBigEndian:
        source.PixelData = np.frombuffer(source.PixelData, np.uint16).byteswap().tobytes()
        source["PixelData"].VR = "OW"
    pydicom.dcmwrite(file := io.BytesIO(), source, enforce_file_format=True)
    return file.getvalue()


def compressed(source, syntax, encode, **options):
    frames = source.pixel_array if source.get("NumberOfFrames", 1) > 1 else [source.pixel_array]
    source.PixelData = encapsulate([bytes(encode(frame)) for frame in frames], **options)
    source["PixelData"].VR, source["PixelData"].is_undefined_length = "OB", True
    return in_syntax(source, syntax)


def without_file_meta(source, *, implicit_vr):
    del source.file_meta
    pydicom.dcmwrite(file := io.BytesIO(), source, implicit_vr=implicit_vr, little_endian=True)
    return file.getvalue()


def with_comma(data, number):
    assert number.encode() in data
    return data.replace(number.encode(), number.replace(".", ",").encode())


def dicomdir():
    index = Dataset()
    index.file_meta = pydicom.FileMetaDataset()
    index.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    index.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    index.FileSetID, index.DirectoryRecordSequence = "CD", []
    return in_syntax(index, uid.ExplicitVRLittleEndian)


def cd_clutter():
    return {
        "DICOMDIR": dicomdir(),
        "README.TXT": b"Start the viewer.",
        "AUTORUN.INF": b"",
        "viewer/viewer.exe": b"MZ" + bytes(500),
        "viewer/plugin.jar": zipped({"demo": dicom(clean()[:9, :9], PatientID="DEMO")}),
        "viewer/logo.png": encoded(".png", clean()[:64, :200]),
        "viewer/banner.jpg": encoded(".jpg", clean()[:200, :800]),
        "viewer/table.bin": b"\x08\0\x05\0" + b"\xff" * 60,
        "manual.pdf": PDF,
        "__MACOSX/DICOM/._IM1": b"\0\x05\x16\x07" + bytes(100),
    }


def _turned_by_exif(form, orientation, turns, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(Image.fromarray(np.rot90(clean(), turns)), form, exif=exif, **options)


def _palette_png():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(order[clean()])
    image.putpalette(np.argsort(order).repeat(3).tolist())
    return saved(image, "PNG", compress_level=1)


def _run_length_bmp():
    """Each pixel a run of one, and two zeros to end a row."""
    header = bytearray(encoded(".bmp")[:1078])
    header[30] = 1
    runs = np.dstack([np.ones_like(clean()), clean()[::-1]])
    return bytes(header) + np.pad(runs, [(0, 0), (0, 1), (0, 0)]).tobytes() + b"\0\1"


def _modality_lut(syntax):
    """Only the table gives the stored values an order."""
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", "OW", (np.argsort(order) * 200).astype("<u2").tobytes())
    source = dataset(order[clean()], ModalityLUTSequence=[table], RescaleSlope=None, RescaleIntercept=None)
    return in_syntax(source, syntax)


def _palette_dicom():
    source = dataset(255 - clean(), "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        source.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        entries = (np.arange(256)[::-1] * 257).astype("<u2")
        source.add_new(f"{colour}PaletteColorLookupTableData", "OW", entries.tobytes())
    return as_bytes(source)


def _for_processing():
    intensity = np.rint(60000 * np.exp(clean() / -80)).astype(np.uint16)
    return dicom(
        intensity,
        "MONOCHROME1",
        SOPClassUID=uid.DigitalXRayImageStorageForProcessing,
        PresentationIntentType="FOR PROCESSING",
        PixelIntensityRelationship="LIN",
        PixelIntensityRelationshipSign=1,
        PresentationLUTShape="INVERSE",
    )


def _ybr_422():
    pairs = clean().reshape(-1, 2)
    source = dataset(three_channels(), "YBR_FULL", PhotometricInterpretation="YBR_FULL_422")
    return as_bytes(changed(source, PixelData=np.hstack([pairs, np.full_like(pairs, 128)]).tobytes()))


def _planar():
    source = dataset(three_channels(), "RGB", PlanarConfiguration=1)
    return as_bytes(changed(source, PixelData=clean().tobytes() * 3))


def _with_icon():
    icon = Dataset()
    icon.set_pixel_data(clean()[:64, :64].copy(), "MONOCHROME2", 8)
    source = dataset(IconImageSequence=[icon])
    source.private_block(0x0009, "VENDOR", create=True).add_new(1, "OB", bytes(300_000))
    source["IconImageSequence"].is_undefined_length = True
    return as_bytes(source)


def _twelve(syntax, encode, **options):
    return compressed(dataset(twelve_bit(), bits=12), syntax, encode, **options)


def _signed(syntax, encode):
    source = dataset(twelve_bit().astype(np.int16) - 2048, bits=12)
    return compressed(source, syntax, lambda frame: encode(frame.view(np.uint16) & 0xFFF))


def rle(frame):
    samples = frame.shape[2] if frame.ndim == 3 else 1
    planes = np.atleast_3d(frame).astype(frame.dtype.newbyteorder(">"))[..., None].view(np.uint8)
    planes = planes.reshape(*frame.shape[:2], samples * frame.itemsize)
    segments = [imagecodecs.packbits_encode(plane.copy()) for plane in np.moveaxis(planes, -1, 0)]
    segments = [segment + bytes(len(segment) % 2) for segment in segments]
    header = np.zeros(16, "<u4")
    header[: len(segments) + 1] = len(segments), *(64 + np.cumsum([0, *map(len, segments[:-1])]))
    return header.tobytes() + b"".join(segments)


jpeg_lossless = partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=12)
jpeg_2000 = partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True)
_jpeg = partial(imagecodecs.jpeg8_encode, level=95)
_SECONDARY = {"SOPClassUID": uid.SecondaryCaptureImageStorage}

PICTURES = {
    "png": lambda: encoded(".png"),
    "png_16_bit": lambda: encoded(".png", clean().astype(np.uint16) * 257),
    "png_12_bits_in_16": lambda: encoded(".png", twelve_bit()),
    "png_rgb": lambda: encoded(".png", three_channels()),
    "png_rgb_16_bit": lambda: encoded(".png", np.dstack([twelve_bit()] * 3)),
    "png_rgba": lambda: encoded(".png", cv2.cvtColor(clean(), cv2.COLOR_GRAY2BGRA)),
    "png_grey_alpha": lambda: saved(Image.fromarray(clean()).convert("LA"), "PNG", compress_level=1),
    "png_palette": _palette_png,
    "png_exif_turned": lambda: _turned_by_exif("PNG", 8, -1, compress_level=1),
    "png_72_dpi": lambda: saved(Image.fromarray(clean()), "PNG", dpi=(72, 72), compress_level=1),
    "jpeg": lambda: encoded(".jpg"),
    "jpeg_rgb": lambda: encoded(".jpg", three_channels()),
    "jpeg_progressive": lambda: encoded(".jpg", None, cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
    "jpeg_with_trailer": lambda: encoded(".jpg") + b"vendor data" * 99,
    "jpeg_exif_turned_90": lambda: _turned_by_exif("JPEG", 6, 1, quality=95),
    "jpeg_exif_turned_180": lambda: _turned_by_exif("JPEG", 3, 2, quality=95),
    "tiff": lambda: encoded(".tif"),
    "tiff_12_bits_in_16": lambda: encoded(".tif", twelve_bit()),
    "tiff_16_bit_big_endian": lambda: saved(Image.fromarray(twelve_bit().astype(">u2")), "TIFF"),
    "tiff_rgb_16_bit": lambda: encoded(
        ".tif", np.dstack([twelve_bit()] * 3), cv2.IMWRITE_TIFF_COMPRESSION, 1
    ),
    "tiff_rgba": lambda: saved(Image.fromarray(clean()).convert("RGBA"), "TIFF"),
    "tiff_rgb_16_bit_planar": lambda: imagecodecs.tiff_encode(
        np.stack([twelve_bit()] * 3), photometric="rgb", planarconfig="separate"
    ),
    "tiff_rgb_float": lambda: imagecodecs.tiff_encode(three_channels() / np.float32(255), photometric="rgb"),
    "tiff_with_thumbnail": lambda: saved(
        Image.fromarray(clean()), "TIFF", save_all=True, append_images=[Image.new("L", (64, 32))]
    ),
    "tiff_float": lambda: encoded(".tif", clean() / np.float32(255)),
    "tiff_white_is_zero": lambda: imagecodecs.tiff_encode(~clean(), photometric="miniswhite"),
    "tiff_white_is_zero_16_bit": lambda: imagecodecs.tiff_encode(~twelve_bit(), photometric="miniswhite"),
    "tiff_turned": lambda: _turned_by_exif("TIFF", 6, 1),
    "bmp": lambda: encoded(".bmp"),
    "bmp_run_length": _run_length_bmp,
    "bmp_rgb": lambda: encoded(".bmp", three_channels()),
    "webp": lambda: saved(Image.fromarray(clean()), "WEBP", quality=95, method=0),
    "png_in_a_zip": lambda: zipped(
        {"pan.png": encoded(".png"), "notes.txt": b"x", "__MACOSX/._pan.png": b"x"}
    ),
}

DICOMS = {
    "dx": dicom,
    "px": lambda: dicom(Modality="PX"),
    "cr": lambda: dicom(Modality="CR", SOPClassUID=uid.ComputedRadiographyImageStorage),
    "ot": lambda: dicom(Modality="OT", **_SECONDARY),
    "secondary_capture_without_modality": lambda: dicom(Modality=None, **_SECONDARY),
    "labelled_ct": lambda: dicom(Modality="CT", SOPClassUID=uid.CTImageStorage),
    "labelled_intraoral": lambda: dicom(Modality="IO"),
    "for_processing": _for_processing,
    "implicit_vr": lambda: in_syntax(dataset(twelve_bit(), bits=12), uid.ImplicitVRLittleEndian),
    "big_endian": lambda: in_syntax(dataset(twelve_bit(), bits=12), uid.ExplicitVRBigEndian),
    "big_endian_8_bits_in_words": lambda: in_syntax(dataset(), uid.ExplicitVRBigEndian),
    "deflated": lambda: in_syntax(dataset(), uid.DeflatedExplicitVRLittleEndian),
    "rle": lambda: _twelve(uid.RLELossless, rle),
    "rle_rgb": lambda: compressed(dataset(three_channels(), "RGB"), uid.RLELossless, rle),
    "jpeg_baseline": lambda: compressed(dataset(), uid.JPEGBaseline8Bit, _jpeg),
    "jpeg_under_a_retired_syntax": lambda: compressed(dataset(), uid.UID("1.2.840.10008.1.2.4.55"), _jpeg),
    "jpeg_baseline_ybr": lambda: compressed(
        dataset(three_channels(), "RGB"), uid.JPEGBaseline8Bit, _jpeg
    ).replace(b"CS\x04\0RGB ", b"CS\x0c\0YBR_FULL_422"),
    "jpeg_baseline_ybr_tagged_rgb": lambda: compressed(
        dataset(three_channels(), "RGB"), uid.JPEGBaseline8Bit, _jpeg
    ),
    "jpeg_8_bits_tagged_16": lambda: compressed(
        dataset(clean().astype(np.uint16)), uid.JPEGExtended12Bit, lambda frame: _jpeg(frame.astype(np.uint8))
    ),
    "jpeg_12_bit": lambda: _twelve(uid.JPEGExtended12Bit, partial(_jpeg, bitspersample=12)),
    "jpeg_lossless": lambda: _twelve(uid.JPEGLosslessSV1, jpeg_lossless),
    "jpeg_lossless_rgb": lambda: compressed(
        dataset(three_channels(), "RGB"),
        uid.JPEGLosslessSV1,
        partial(jpeg_lossless, bitspersample=8, colorspace="RGB", outcolorspace="RGB"),
    ),
    "jpeg_lossless_signed": lambda: _signed(uid.JPEGLosslessSV1, jpeg_lossless),
    "jpeg_lossless_in_fragments": lambda: _twelve(
        uid.JPEGLosslessSV1, jpeg_lossless, fragments_per_frame=50, has_bot=False
    ),
    "jpeg_ls": lambda: _twelve(uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "jpeg_2000": lambda: compressed(dataset(), uid.JPEG2000Lossless, jpeg_2000),
    "htj2k": lambda: _twelve(uid.HTJ2KLossless, partial(imagecodecs.htj2k_encode, reversible=True)),
    "monochrome1": lambda: dicom(4095 - twelve_bit(), "MONOCHROME1", 12, PresentationLUTShape=None),
    "monochrome1_inverse": lambda: dicom(~clean(), "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "monochrome1_signed": lambda: dicom(1000 - twelve_bit().astype(np.int16), "MONOCHROME1"),
    "negative_slope": lambda: dicom(~clean(), RescaleSlope=-1, RescaleIntercept=255),
    "negative_slope_and_monochrome1": lambda: dicom(clean(), "MONOCHROME1", RescaleSlope=-2),
    "zero_slope": lambda: dicom(RescaleSlope=0),
    "modality_lut": lambda: _modality_lut(uid.ExplicitVRLittleEndian),
    "modality_lut_implicit_vr": lambda: _modality_lut(uid.ImplicitVRLittleEndian),
    "window_off_the_data": lambda: dicom(WindowCenter=9000, WindowWidth=10),
    "overlay_in_unused_bits": lambda: dicom(
        twelve_bit() | (clean() % 2).astype(np.uint16) << 15, BitsStored=12
    ),
    "rgb": lambda: dicom(three_channels(), "RGB"),
    "rgb_planar": _planar,
    "grey_tagged_ybr_full": lambda: dicom(three_channels(), "YBR_FULL"),
    "ybr_422": _ybr_422,
    "palette": _palette_dicom,
    "no_preamble": lambda: dicom()[132:],
    "prefix_without_preamble": lambda: dicom()[128:],
    "tiff_preamble": lambda: b"II*\0" + dicom()[4:],
    "no_file_meta": lambda: without_file_meta(dataset(), implicit_vr=True),
    "no_file_meta_explicit_vr": lambda: without_file_meta(dataset(), implicit_vr=False),
    "padding_inside_pixel_data": lambda: dicom(PixelData=clean().tobytes() + bytes(4096)),
    "padding_after_pixel_data": lambda: dicom() + bytes(1001),
    "trailing_padding_element": lambda: dicom(DataSetTrailingPadding=bytes(500)),
    "icon_and_long_private_tag": _with_icon,
    "decimal_comma": lambda: with_comma(with_comma(dicom(), "0.125"), "1.25"),
    "sent_twice": lambda: zipped([dicom()] * 2, zipfile.ZIP_STORED),
    "on_a_cd": lambda: zipped({**cd_clutter(), "DICOM/P1/S1/IM1": dicom(), "IHE_PDI/1.jpg": encoded(".jpg")}),
    "beside_a_bitewing": lambda: zipped([dicom(clean()[:600, :800], Modality="IO"), dicom()]),
}


@cache
def built(name):
    return (PICTURES | DICOMS)[name]()
