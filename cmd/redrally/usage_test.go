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
)

func TestWrongUsageIsExplainedBeforeAnyConnection(t *testing.T) {
	for line, want := range map[string]string{
		"":                           "no command",
		"frobnicate":                 "no such command",
		"board":                      "second word",
		"board drop b":               "second word",
		"board top":                  "usage: redrally board top BOARD",
		"board top a b":              "usage: redrally board top BOARD",
		"board top b -n 0":           "-n is 0",
		"board top b -all":           "does not take -all",
		"keys -nonsense":             "not defined",
		"stream redrive s g -c3lD":   "put -- before",
		"keys -families /dev/null":   "one JSON array",
		"keys -redis=":               "-redis is empty",
		"keys -rate 0":               "-rate is 0",
		"keys -tenant=":              "it is empty",
		"keys -families missing.txt": "missing.txt",
		"doctor":                     "REDIS_URL",
		"board list":                 "REDIS_URL",
		"outbox backlog":             "DATABASE_URL",
		"stream redrive s g":         "either the IDs to redrive or -all",
		"stream redrive s g id -all": "either the IDs to redrive or -all",
		"outbox redrive":             "either the IDs to redrive or -all",
		"acl":                        "usage: redrally acl PATTERN...",
		"acl outbox":                 "choose from activity",
	} {
		out := shell{}.expect(t, 2, strings.Fields(line)...)
		assert.Contains(t, out.stderr, want, line)
		assert.Empty(t, out.stdout, line)
	}
	assert.Equal(t, 1, strings.Count(shell{}.expect(t, 2, "keys", "-"+hostile+"\xff").stderr, "\n"))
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
