#include "elf/unpack.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

/* The dictionary of `xz -9`. Only as much of it is touched as there is output. */
#define MAX_XZ_MEMORY (UINT64_C(66) << 20)

/* What a decoder has yet to read, and the room that it has left to write in. */
struct flow {
	uint8_t *input, *output;
	size_t input_size, output_size;
};

/* Returns 1 at the end of the stream, 0 before it, or -EBADMSG. */
typedef int (*decoder)(void *stream, struct flow *flow);

bool unpack_must_wait(const struct object_cache *cache)
{
	return cache->unpacked >= MAX_UNPACKED_SIZE;
}

static int unpack(struct object_file *file, struct extent extent, decoder decode, void *stream)
{
	_cleanup_close_ int out_fd = memfd_create("section", MFD_CLOEXEC);
	uint8_t input[16384], output[32768];
	uint64_t read = 0, written = 0;
	struct flow flow = {};
	int r = 0;

	if (out_fd < 0)
		return -errno;

	while (r == 0) {
		size_t size;

		if (!flow.input_size) {
			flow.input = input;
			flow.input_size = MIN(sizeof(input), extent.size - read);
			if (read_exactly(file->image.fd, extent.offset + read, input, flow.input_size) < 0)
				return -EIO;
			read += flow.input_size;
		}

		flow.output = output;
		flow.output_size = sizeof(output);
		r = decode(stream, &flow);
		size = sizeof(output) - flow.output_size;
		written += size;
		file->cache->unpacked += size;
		if (MAX(read, written) > MAX_UNPACKED_SIZE)
			return -EFBIG;
		if ((size_t)write(out_fd, output, size) != size)
			return -EIO;
	}
	return r < 0 ? r : TAKE_FD(out_fd);
}

static int decode_xz(void *context, struct flow *flow)
{
	lzma_stream *stream = context;
	lzma_ret status;

	stream->next_in = flow->input;
	stream->avail_in = flow->input_size;
	stream->next_out = flow->output;
	stream->avail_out = flow->output_size;
	status = lzma_code(stream, LZMA_RUN);
	*flow = (struct flow){ (uint8_t *)stream->next_in, stream->next_out, stream->avail_in,
			       stream->avail_out };
	return status == LZMA_STREAM_END ? 1 : status == LZMA_OK ? 0 : -EBADMSG;
}

int unpack_xz(struct object_file *file, const struct elf_section *section)
{
	_cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;

	if (lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0) != LZMA_OK)
		return -ENOMEM;
	return unpack(file, section->extent, decode_xz, &stream);
}

static int decode_zlib(void *context, struct flow *flow)
{
	z_stream *stream = context;
	int status;

	stream->next_in = flow->input;
	stream->avail_in = flow->input_size;
	stream->next_out = flow->output;
	stream->avail_out = flow->output_size;
	status = inflate(stream, Z_NO_FLUSH);
	*flow = (struct flow){ stream->next_in, stream->next_out, stream->avail_in, stream->avail_out };
	return status == Z_STREAM_END ? 1 : status == Z_OK ? 0 : -EBADMSG;
}

int unpack_zlib(struct object_file *file, const struct elf_section *section)
{
	size_t header = file->image.pointer_size == 8 ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	_cleanup_(inflateEnd) z_stream stream = {};

	if (section->extent.size < header)
		return -EBADMSG;
	if (inflateInit(&stream) != Z_OK)
		return -ENOMEM;
	return unpack(file, (struct extent){ section->extent.offset + header, section->extent.size - header },
		      decode_zlib, &stream);
}

uint64_t unpacked_size(const struct elf_image *image, const struct elf_section *section)
{
	struct reader reader;

	if (!(section->flags & SHF_COMPRESSED))
		return section->extent.size;

	reader_init(&reader, image->fd, section->extent);
	reader_skip(&reader, image->pointer_size); /* up to ch_size */
	return reader_unsigned(&reader, image->pointer_size);
}
