/* What words are made of, and short lists of them, written as one string with a space between. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD_DIGITS "0123456789"

static inline bool words_contain(const char *words, const char *word, size_t length)
{
	while (*words) {
		size_t next = strcspn(words, " ");

		if (next == length && memcmp(words, word, length) == 0)
			return true;
		words += next + (words[next] == ' ');
	}
	return false;
}
