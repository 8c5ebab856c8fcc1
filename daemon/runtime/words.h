/* What words are made of, and short lists of them, written as one string with a space between. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD_DIGITS "0123456789"

/* Whether the word is a decimal number in this range, and nothing else. */
static inline bool word_to_number(const char *word, unsigned lowest, unsigned highest, unsigned *ret)
{
	unsigned long long number = strtoull(word, NULL, 10);

	if (!*word || word[strspn(word, WORD_DIGITS)] || number < lowest || number > highest)
		return false;

	*ret = number;
	return true;
}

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
