// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/file/format.h"
#include "compiler/file/replace.h"

struct contents {
	const struct graph *graph;
	struct writer sections[SECTION_COUNT]; /* all but the two that hold weights */
	struct constant_pool pool;
	uint32_t name_offsets[SECTION_COUNT];
};

static void put_model(struct writer *writer, const struct model_file *file)
{
	const struct preprocessing *preprocessing = &file->preprocessing;

	put_string(writer, file->target);
	put_string(writer, file->metadata);
	put_bytes(writer, preprocessing->mean, sizeof(preprocessing->mean));
	put_bytes(writer, preprocessing->std, sizeof(preprocessing->std));
	put_bytes(writer, preprocessing->fill, sizeof(preprocessing->fill));
	put_u8(writer, preprocessing->bgr);
	put_u8(writer, preprocessing->resize);
	put_u8(writer, preprocessing->anchor);
	put_bytes(writer, &preprocessing->crop_fraction, sizeof(float));
	put_u32(writer, preprocessing->max_side);
	put_u32(writer, preprocessing->size_multiple);
	for (size_t i = 0; i < file->graph->inputs.count; i++) {
		put_shape(writer, &file->usual_shapes[i]);
		put_shape(writer, &file->example_shapes[i]);
	}
}

static bool gather_contents(struct contents *contents, const struct model_file *file)
{
	struct file_header header = { .version = MODEL_FILE_VERSION };
	struct writer *sections = contents->sections;
	bool failed = false;

	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	put_bytes(&sections[SECTION_HEADER], &header, sizeof(header));
	put_model(&sections[SECTION_MODEL], file);
	put_graph(&sections[SECTION_GRAPH], file->graph, &contents->pool);
	vector_for_each(stored, &file->programs)
		put_program(&sections[SECTION_STREAMS], stored);
	if (file->properties)
		put_string(&sections[SECTION_PROPERTIES], file->properties);
	put_u8(&sections[SECTION_NAMES], 0);
	for (int i = 0; i < SECTION_COUNT; i++) {
		contents->name_offsets[i] = (uint32_t)sections[SECTION_NAMES].bytes.count;
		put_bytes(&sections[SECTION_NAMES], section_name(i), strlen(section_name(i)) + 1);
		failed |= sections[i].failed;
	}
	return !failed;
}

static bool add_data(Elf_Scn *section, const void *bytes, size_t size)
{
	Elf_Data *data = size ? elf_newdata(section) : NULL;

	if (data) {
		data->d_buf = (void *)bytes;
		data->d_size = size;
		data->d_align = BLOB_ALIGN;
	}
	return data || !size;
}

static bool add_section(Elf *elf, const struct contents *contents, enum section index)
{
	const struct writer *writer = &contents->sections[index];
	Elf_Scn *section = elf_newscn(elf);
	Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;

	if (!header)
		return false;
	header->sh_name = contents->name_offsets[index];
	header->sh_type = index == SECTION_NAMES ? SHT_STRTAB : SHT_PROGBITS;
	header->sh_addralign = BLOB_ALIGN;
	if (index == SECTION_DEVICE_WEIGHTS)
		return add_data(section, contents->graph->device_weights,
				contents->graph->device_weight_bytes);
	if (index != SECTION_CONSTANTS)
		return add_data(section, writer->bytes.items, writer->bytes.count);
	vector_for_each(piece, &contents->pool.pieces)
		if (!add_data(section, piece->data, piece->bytes))
			return false;
	return true;
}

/* The file's size, or -1. */
static int64_t write_elf(Elf *elf, const struct contents *contents)
{
	Elf64_Ehdr *header = elf64_newehdr(elf);

	if (!header)
		return -1;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_REL;
	header->e_machine = EM_NONE;
	header->e_version = EV_CURRENT;
	header->e_shstrndx = SECTION_NAMES + 1;
	for (int i = 0; i < SECTION_COUNT; i++)
		if (!add_section(elf, contents, i))
			return -1;
	return elf_update(elf, ELF_C_WRITE);
}

static int write_failure(struct error *error)
{
	if (errno == ENOMEM)
		return fail_no_memory(error);
	return errno ? fail(error, STATUS_IO, "%m") : fail(error, STATUS_IO, "%s", elf_errmsg(-1));
}

static int write_contents(int fd, const struct contents *contents, struct error *error)
{
	off_t place = HEADER_OFFSET + offsetof(struct file_header, checksum);
	struct blob *written;
	uint64_t checksum;
	int64_t size;
	int status;
	Elf *elf;

	elf_version(EV_CURRENT);
	errno = 0;
	elf = elf_begin(fd, ELF_C_WRITE, NULL);
	size = elf ? write_elf(elf, contents) : -1;
	written = size < 0 ? NULL : blob_read(fd, (size_t)size);
	status = written ? 0 : write_failure(error);
	elf_end(elf);
	if (!written)
		return status;
	checksum = file_checksum(written);
	blob_unref(written);
	if (pwrite(fd, &checksum, sizeof(checksum), place) != sizeof(checksum))
		return write_failure(error);
	return 0;
}

static int fill(int fd, void *user, struct error *error)
{
	const struct model_file *file = user;
	struct contents contents = { .graph = file->graph };
	int status = gather_contents(&contents, file) ? write_contents(fd, &contents, error)
						      : fail_no_memory(error);

	for (int i = 0; i < SECTION_COUNT; i++)
		free(contents.sections[i].bytes.items);
	free(contents.pool.pieces.items);
	map_release(&contents.pool.offsets);
	arena_release(&contents.pool.arena);
	return status;
}

int model_file_write(const struct model_file *file, const char *path, struct error *error)
{
	return replace_file(path, fill, (void *)file, error);
}

/* libelf writes only to a descriptor. */
int model_file_to_memory(const struct model_file *file, struct blob **bytes, struct error *error)
{
	int fd = memfd_create("accel-model", MFD_CLOEXEC);
	int status;

	if (fd < 0)
		return write_failure(error);
	status = fill(fd, (void *)file, error);
	if (!status && !(*bytes = blob_read(fd, (size_t)lseek(fd, 0, SEEK_END))))
		status = write_failure(error);
	close(fd);
	return status;
}
