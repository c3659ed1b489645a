package record

import (
	"fmt"
	"strings"
)

// An entry is a line of words, each of which sorts as bytes in the order of its value.
// scripts/entry.lua makes the entries; these functions make the same words for a query.

// escape returns the word for a text. The space that ends a word must sort before any of its
// bytes, so those up to '!' become '!' and another.
func escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r <= '!' }) {
		return text
	}
	var word []byte
	for _, b := range []byte(text) {
		if b <= '!' {
			word = append(word, '!', b+64)
		} else {
			word = append(word, b)
		}
	}
	return string(word)
}

func unescape(word string) string {
	if !strings.Contains(word, "!") {
		return word
	}
	var text []byte
	for i := 0; i < len(word); i++ {
		b := word[i]
		if b == '!' && i+1 < len(word) {
			i++
			b = word[i] - 64
		}
		text = append(text, b)
	}
	return string(text)
}

// numberWord returns the word for a decimal without an exponent: a letter for the count of
// digits before the point, and then the digits. A negative number has each of those
// complemented, and an end that sorts after any further digit.
func numberWord(text string) string {
	switch text {
	case "-Inf":
		return "@"
	case "+Inf":
		return "~"
	}
	digits, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	count := string(rune('a' + len(whole) - 1))
	if len(whole) >= 26 {
		count = fmt.Sprintf("z%03d", len(whole))
	}
	word := count + whole + fraction
	if !negative || digits == "0" {
		return word
	}
	return strings.Map(complement, word) + "~"
}

// complement reverses the digits, and maps a to z on Z to A.
func complement(r rune) rune {
	if r <= '9' {
		return '0' + '9' - r
	}
	return 'a' + 'Z' - r
}

// idOf returns the ID of the record that an entry belongs to.
func idOf(entry string) string { return unescape(entry[strings.LastIndexByte(entry, ' ')+1:]) }
