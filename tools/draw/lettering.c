// SPDX-License-Identifier: MIT
/* Each character comes from the first font that has it. Letters are not joined, nor reordered. */
#include "tools/draw/lettering.h"

#include <fontconfig/fontconfig.h>
#include <ft2build.h>
#include <stdlib.h>
#include <string.h>
#include FT_FREETYPE_H

#define REPLACEMENT 0xfffd
#define EM_PERCENT 80 /* of a line's height, which is also where the baseline lies */

struct lettering {
	FcConfig *config;
	FcFontSet *fonts; /* the most suitable first */
	FT_Library library;
	FT_Face *faces; /* by font; opened when first needed */
	FcChar32 lacking;
};

static FcFontSet *sort_fonts(FcConfig *config)
{
	FcPattern *wish = FcNameParse((const FcChar8 *)"sans-serif:scalable=true");
	FcFontSet *fonts = NULL;
	FcResult result;

	if (wish && FcConfigSubstitute(config, wish, FcMatchPattern)) {
		FcDefaultSubstitute(wish);
		fonts = FcFontSort(config, wish, FcTrue, NULL, &result);
	}
	if (wish)
		FcPatternDestroy(wish);
	return fonts;
}

struct lettering *lettering_open(void)
{
	struct lettering *lettering = calloc(1, sizeof(*lettering));

	if (lettering && (lettering->config = FcInitLoadConfigAndFonts()) &&
	    (lettering->fonts = sort_fonts(lettering->config)) && lettering->fonts->nfont &&
	    (lettering->faces = calloc(lettering->fonts->nfont, sizeof(FT_Face))) &&
	    !FT_Init_FreeType(&lettering->library))
		return lettering;
	lettering_close(lettering);
	return NULL;
}

void lettering_close(struct lettering *lettering)
{
	if (!lettering)
		return;
	FT_Done_FreeType(lettering->library);
	if (lettering->fonts)
		FcFontSetDestroy(lettering->fonts);
	if (lettering->config)
		FcConfigDestroy(lettering->config);
	free(lettering->faces);
	free(lettering);
}

static int find_font(struct lettering *lettering, FcChar32 character)
{
	const FcFontSet *fonts = lettering->fonts;
	FcCharSet *known;

	for (int i = 0; i < fonts->nfont; i++)
		if (FcPatternGetCharSet(fonts->fonts[i], FC_CHARSET, 0, &known) == FcResultMatch &&
		    FcCharSetHasChar(known, character))
			return i;
	lettering->lacking = character;
	return 0;
}

unsigned int lettering_lacking(const struct lettering *lettering)
{
	return lettering ? lettering->lacking : 0;
}

static FT_Face open_face(struct lettering *lettering, int font)
{
	const FcPattern *pattern = lettering->fonts->fonts[font];
	FcChar8 *path;
	int index = 0;

	if (!lettering->faces[font] &&
	    FcPatternGetString(pattern, FC_FILE, 0, &path) == FcResultMatch) {
		FcPatternGetInteger(pattern, FC_INDEX, 0, &index);
		FT_New_Face(lettering->library, (const char *)path, index, &lettering->faces[font]);
	}
	return lettering->faces[font];
}

/* Takes a character off the caption. NULL if it cannot be shown. */
static FT_GlyphSlot next_glyph(struct lettering *lettering, struct caption *caption, int flags)
{
	FcChar32 character;
	int length = FcUtf8ToUcs4((const FcChar8 *)caption->text, &character,
				  (int)strnlen(caption->text, FC_UTF8_MAX_LEN));
	FT_Face face;

	if (length < 1)
		character = REPLACEMENT;
	caption->text += length < 1 ? 1 : length;
	face = open_face(lettering, find_font(lettering, character));
	if (!face || FT_Set_Pixel_Sizes(face, 0, caption->height * EM_PERCENT / 100) ||
	    FT_Load_Char(face, character, flags | FT_LOAD_NO_BITMAP | FT_LOAD_TARGET_LIGHT))
		return NULL;
	return face->glyph;
}

static int advance(FT_GlyphSlot glyph)
{
	return glyph ? (int)((glyph->advance.x + 32) / 64) : 0;
}

int lettering_width(struct lettering *lettering, struct caption caption)
{
	int width = 0;

	while (*caption.text)
		width += advance(next_glyph(lettering, &caption, 0));
	return width;
}

void lettering_paint(struct lettering *lettering, struct caption caption,
		     const struct canvas *canvas, int left, int top, struct ink ink)
{
	int baseline = top + caption.height * EM_PERCENT / 100;

	while (*caption.text && left < canvas->width) {
		FT_GlyphSlot glyph = next_glyph(lettering, &caption, FT_LOAD_RENDER);

		for (int y = 0; glyph && y < (int)glyph->bitmap.rows; y++)
			for (int x = 0; x < (int)glyph->bitmap.width; x++)
				canvas_blend(canvas, left + glyph->bitmap_left + x,
					     baseline - glyph->bitmap_top + y, ink,
					     glyph->bitmap.buffer[y * glyph->bitmap.pitch + x]);
		left += advance(glyph);
	}
}
