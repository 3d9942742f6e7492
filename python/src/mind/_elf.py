"""Lists a shared library's symbols, which ctypes cannot."""

import mmap
import struct

MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
SEGMENT = struct.Struct("<8xQ16xQ16x")  # offset, size
SYMBOL = struct.Struct("<I20x")  # the name's offset
DYNAMIC_SYMBOLS = 11


def symbols(descriptor: int) -> list[str]:
    """Raises ``ValueError`` unless the file is a whole ELF file: the loader would crash on a cut one."""
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as image:
        if image[: len(MAGIC)] != MAGIC:
            raise ValueError("it is not a 64-bit ELF file")
        names = []
        try:
            table, count = struct.unpack_from("<Q12xH", image, 0x28)
            sections = [SECTION.unpack_from(image, table + index * SECTION.size) for index in range(count)]
            start, count = struct.unpack_from("<Q16xH", image, 0x20)
            segments = (SEGMENT.unpack_from(image, start + index * SEGMENT.size) for index in range(count))
            if any(offset + size > len(image) for offset, size in segments):
                raise ValueError("it is cut short or damaged")
            for kind, offset, size, link in sections:
                if kind == DYNAMIC_SYMBOLS:
                    starts = (sections[link][1] + at for (at,) in SYMBOL.iter_unpack(image[offset : offset + size]))
                    names += [image[start : image.find(b"\0", start)].decode() for start in starts]
        except (struct.error, IndexError, OverflowError) as error:
            raise ValueError("it is cut short or damaged") from error
        return names
