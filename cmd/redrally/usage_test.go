package main

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/ops/keyspace"
)

func TestWrongUsageIsExplainedBeforeAnyConnection(t *testing.T) {
	for line, want := range map[string]string{
		"":                                "no command",
		"frobnicate":                      "no such command",
		"board":                           "second word",
		"board drop b":                    "second word",
		"board top":                       "usage: redrally board top BOARD",
		"board top a b":                   "usage: redrally board top BOARD",
		"board top b -n 0":                "-n is 0",
		"board top b -all":                "does not take -all",
		"keys -nonsense":                  "not defined",
		"stream redrive s g -c3lD":        "put -- before",
		"keys -families /dev/null":        "one JSON array",
		"keys -redis=":                    "-redis is empty",
		"keys -rate 0":                    "-rate is 0",
		"keys -tenant=":                   "it is empty",
		"keys -families missing.txt":      "missing.txt",
		"doctor":                          "REDIS_URL",
		"board list":                      "REDIS_URL",
		"outbox backlog":                  "DATABASE_URL",
		"stream redrive s g":              "either the IDs to redrive or -all",
		"stream redrive s g id -all":      "either the IDs to redrive or -all",
		"outbox redrive":                  "either the IDs to redrive or -all",
		"stream purge s g -yes":           "either the IDs to purge or -all",
		"stream purge s g -all":           "add -yes",
		"doctor -timeout 5":               "such as 5s",
		"keys -big 64MB":                  "digits alone, such as 67108864",
		"keys -rate 10,000":               "digits alone",
		"keys -json=yes":                  "write -json alone",
		"keys -strict true":               "after =",
		"keys –prefix game":               "typeset dash",
		"keys -redis localhost:6379":      "-redis does not begin with redis://",
		"keys -redis redis://:6379":       "-redis names no host",
		"acl lock -rules -prefix a\u202e": "invisible characters",
		"acl":                             "usage: redrally acl PATTERN...",
		"acl outbox":                      "choose from activity",
	} {
		out := shell{}.expect(t, 2, strings.Fields(line)...)
		assert.Contains(t, out.stderr, want, line)
		assert.Empty(t, out.stdout, line)
	}
	assert.Equal(t, 1, strings.Count(shell{}.expect(t, 2, "keys", "-"+hostile+"\xff").stderr, "\n"))
}

func TestMessagesNameFlagsAndNotTheLibrarysFields(t *testing.T) {
	t.Parallel()
	sh := shell{env: map[string]string{"REDIS_URL": "redis://" + redisproc.New(t).Addr, "DATABASE_URL": "postgres://127.0.0.1:1/d"}}
	for line, want := range map[string]string{
		"keys -prefix LONG":             "redrally: -prefix is",
		"keys -tenant LONG":             "-tenant is",
		"acl lock -prefix LONG":         "-prefix is",
		"acl locks":                     "PATTERN has",
		"acl stream -stream-key LONG":   "-stream-key is",
		"board top LONG":                "the name is",
		"stream lag LONG":               "the name is",
		"stream lag s -stream-key LONG": "-stream-key is",
		"lock holders LONG k":           "the name is",
		"outbox backlog -table LONG":    "-table is",
		"outbox backlog -schema LONG":   "-schema is",
	} {
		message := sh.expect(t, 2, strings.Fields(strings.ReplaceAll(line, "LONG", strings.Repeat("x", 2000)))...).stderr
		assert.Contains(t, message, want, line)
		assert.NotContains(t, message, "Config", line)
	}
}

func TestAFamiliesFileIsReadAsSavedOrItsFaultIsNamed(t *testing.T) {
	const text = `[{"match": "a"}]` + "\r\n"
	inUTF16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{"\ufeff" + text, inUTF16} {
		families, err := readFamilies(writeFile(t, saved))
		require.NoError(t, err)
		assert.Equal(t, []keyspace.Family{{Match: "a"}}, families)
	}
	for saved, want := range map[string]string{
		"[\n{\"match\": \"a\"},\n]": "line 3: invalid character ']'",
		`{"match": "a"}`:            "line 1: this cannot be a JSON object",
		`[{"expires": "yes"}]`:      "line 1: expires cannot be a JSON string",
		`[{"mach": "a"}]`:           `unknown field "mach"`,
		`[{`:                        "ends too soon",
		`[] []`:                     "more after the array",
	} {
		assert.Contains(t, shell{}.expect(t, 2, "keys", "-families", writeFile(t, saved)).stderr, want)
	}
}

func TestHelpAndTheDocsCoverEveryCommandAndFlag(t *testing.T) {
	docs, err := os.ReadFile("../../docs/command.md")
	require.NoError(t, err)
	sh := shell{env: map[string]string{"REDIS_URL": "redis://:sEcReT@/"}}
	overview, all := sh.table(t, "help"), ""
	assert.Equal(t, overview, sh.table(t, "-h"))
	for _, cmd := range commands {
		assert.Contains(t, overview, cmd.synopsis())
		assert.Contains(t, string(docs), "`"+cmd.synopsis()+"`")
		page := sh.table(t, append(strings.Fields(cmd.name), "-help")...)
		assert.Equal(t, len(cmd.flags), strings.Count(page, "\n -"), page)
		all += page
	}
	new(options).flagSet().VisitAll(func(f *flag.Flag) {
		assert.Contains(t, all, "\n -"+f.Name+" ")
		assert.Contains(t, string(docs), "`-"+f.Name)
	})
	assert.NotContains(t, all, "sEcReT")
}

func TestAnInterruptAndABrokenOutputHaveTheirCodes(t *testing.T) {
	server := redisproc.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, 130, shell{}.runIn(ctx, t, "keys", "-redis", "redis://"+server.Addr).code)

	closed, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	var stderr strings.Builder
	assert.Equal(t, 3, run(t.Context(), host{args: []string{"acl", "lock"}, stdout: closed, stderr: &stderr}))
	assert.Contains(t, stderr.String(), "writing the output")
}

func TestStoredTextCannotPassForSomethingElse(t *testing.T) {
	for text, want := range map[string]string{
		"amy": "amy", "名前": "名前", "": `""`, "-": `"-"`, "a b": `"a b"`, `\x1b`: `"\\x1b"`, "\x1b": `"\x1b"`,
		"\xff\x9b": `"\xff\x9b"`, "a\u202eb": `"a\u202eb"`, "\u00a0": `"\u00a0"`,
		"amy\u3164": `"amy\u3164"`, "amy\ufe0f": `"amy\ufe0f"`, "a\u034fmy": `"a\u034fmy"`, "\u2800": `"\u2800"`,
	} {
		assert.Equal(t, want, escape(stored(text)))
	}
	assert.Equal(t, `amy\u3164\udb40\udd00`, escapeJSON("amy\u3164\U000e0100"))
	assert.Equal(t, `"`+strings.Repeat("名", 26)+`"...`, excerpt(strings.Repeat("名", 30)))
}
