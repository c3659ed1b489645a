package formats_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// file is a fixture of Redis data. Its text has a line for each command, note and answer:
//
//	HSET feed:{inbox:amy}:window head 3.x
//	note <name> <text>
//	answer <question> <JSON>
//
// Keys have no prefix. A word that needs it is quoted as in Go.
type file struct {
	commands       []command
	notes, answers map[string]string
}

// command is a Redis command with one key.
type command []string

func (c command) keyIndex() int {
	if c[0] == "XGROUP" {
		return 2
	}
	return 1
}

func readFile(t *testing.T, path string) file {
	t.Helper()
	f := file{notes: map[string]string{}, answers: map[string]string{}}
	for line := range strings.Lines(string(of(os.ReadFile(path)).must(t))) {
		switch words := split(t, strings.TrimRight(line, "\r\n")); {
		case len(words) == 0:
		case words[0] == "note":
			f.notes[words[1]] = words[2]
		case words[0] == "answer":
			f.answers[words[1]] = words[2]
		default:
			f.commands = append(f.commands, words)
		}
	}
	return f
}

func split(t *testing.T, line string) (words []string) {
	t.Helper()
	for line != "" {
		word, rest, _ := strings.Cut(line, " ")
		if quoted, err := strconv.QuotedPrefix(line); err == nil {
			word, rest = of(strconv.Unquote(quoted)).must(t), strings.TrimPrefix(line[len(quoted):], " ")
		}
		words, line = append(words, word), rest
	}
	return words
}

func (f file) write(t *testing.T, path string) {
	t.Helper()
	var text strings.Builder
	line := func(words ...string) {
		quoted := make([]string, len(words))
		for i, word := range words {
			quoted[i] = quote(word)
		}
		fmt.Fprintln(&text, strings.Join(quoted, " "))
	}
	for _, c := range f.commands {
		line(c...)
	}
	line()
	for _, name := range slices.Sorted(maps.Keys(f.notes)) {
		line("note", name, f.notes[name])
	}
	for _, question := range slices.Sorted(maps.Keys(f.answers)) {
		line("answer", question, f.answers[question])
	}
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
}

func quote(word string) string {
	quoted := strconv.Quote(word)
	switch {
	case strings.Contains(word, `"`) && strconv.CanBackquote(word):
		return "`" + word + "`"
	case word == "" || quoted != `"`+word+`"` || strings.ContainsAny(word, " '`"):
		return quoted
	default:
		return word
	}
}
