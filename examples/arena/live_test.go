package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
)

// visitor uses a live arena as its page does.
type visitor struct {
	*testing.T
	arena  *proc.Child
	url    string
	events *bufio.Scanner
}

func visit(t *testing.T, flags ...string) *visitor {
	arena := proc.StartChild(t, "arena", append(flags, "-serve", "-port", "0", "-speed", "5")...)
	v := &visitor{T: t, arena: arena, url: regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(arena.Line(t))}
	require.NotEmpty(t, v.url, "it listens on loopback")

	ctx, cancel := context.WithTimeout(t.Context(), 3*proc.Patience)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.url+"/events", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // it ends with ctx
	require.NoError(t, err)
	v.events = bufio.NewScanner(response.Body)
	return v
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (v *visitor) ask(method, path string, header http.Header) answer {
	request, err := http.NewRequestWithContext(v.Context(), method, v.url+path, nil)
	require.NoError(v, err)
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(v, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v, err)
	return answer{status: response.StatusCode, header: response.Header, body: string(body)}
}

// press tries again while the arena is busy, as a person would.
func (v *visitor) press(button string) {
	var a answer
	require.NoError(v, poll(v.Context(), func() (bool, error) {
		a = v.ask(http.MethodPost, button, nil)
		return a.status != http.StatusServiceUnavailable, nil
	}))
	require.Equal(v, http.StatusNoContent, a.status, a.body)
}

// await reads views until one is as wanted. None may show a board that is wrong without excuse.
func (v *visitor) await(what string, wanted func(view) bool) view {
	var seen view
	for v.events.Scan() {
		if data, ok := strings.CutPrefix(v.events.Text(), "data: {"); ok {
			seen = view{}
			require.NoError(v, json.Unmarshal([]byte("{"+data), &seen))
			require.NotEqual(v, differs, seen.Verdict, "%+v", seen.audit)
			if wanted(seen) {
				return seen
			}
		}
	}
	require.FailNow(v, "never saw "+what, "last view: %+v\nlog: %s", seen, v.arena.Output())
	return seen
}

func (v *visitor) awaitRecovery(text string) view {
	seen := v.await(text, func(seen view) bool {
		return seen.Verdict == agrees && slices.ContainsFunc(seen.Notes, func(n note) bool {
			return n.Mended && strings.Contains(n.Text, text)
		})
	})
	assert.NotEmpty(v, seen.Board)
	assert.Equal(v, seen.SQL, seen.Board)
	return seen
}

func (v *visitor) pressEachButtonAndLeave() {
	v.await("a game under way", func(seen view) bool {
		return len(seen.Rooms[inMatch]) > 0 && slices.ContainsFunc(seen.Board, func(t total) bool { return t.Points >= 25 })
	})
	v.press("/repeat-match")
	v.awaitRecovery("Worker 1 submitted that match")

	v.press("/wipe-board")
	v.awaitRecovery("rebuilt from SQL")

	v.press("/kill-worker")
	assert.Equal(v, http.StatusConflict, v.ask(http.MethodPost, "/kill-worker", nil).status)
	// A worker that stopped in good order would have confirmed the event, and left nothing to take over.
	seen := v.awaitRecovery("Worker 2 took over that event")
	assert.False(v, seen.WorkerDown)
	assert.True(v, slices.ContainsFunc(seen.Readings, func(r reading) bool { return r.Lag > 0 }), "the backlog was charted")
	assert.True(v, slices.ContainsFunc(seen.Readings, func(r reading) bool { return r.HitRate != nil && *r.HitRate > 0 }))
	v.leave()
}

// leave presses Ctrl-C while the event stream is open.
func (v *visitor) leave() {
	require.NoError(v, v.arena.Signal(os.Interrupt))
	assert.True(v, v.arena.Succeeded(), v.arena.Output())
}

func TestTheLiveGameRecoversFromEachButtonWithNothingInstalled(t *testing.T) {
	skipIfShort(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	visit(t).pressEachButtonAndLeave()
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestTheLiveGameRecoversOnRealServersAndLeavesNothingBehind(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	sideBySide(t, drivers, func(t *testing.T, client string) {
		server, pool := redisproc.New(t), pgtest.Pool(t)
		v := visit(t, "-client", client, "-redis", "redis://"+server.Addr, "-postgres", pool.Config().ConnString())
		v.pressEachButtonAndLeave()
		assertNothingLeft(t, pool, server)
	})
}

func TestOnlyThePageItselfCanPressAButton(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	v := visit(t)
	page := v.ask(http.MethodGet, "/", http.Header{"Host": {"localhost:8080"}})
	assert.Contains(t, page.body, "<h1>redrally arena</h1>")
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	assert.Equal(t, "no-store", page.header.Get("Cache-Control"))

	for _, path := range []string{"/repeat-match", "/kill-worker", "/wipe-board"} {
		assert.Equal(t, http.StatusNotFound, v.ask(http.MethodGet, path, nil).status)
		for _, header := range []http.Header{
			{"Sec-Fetch-Site": {"cross-site"}},
			{"Sec-Fetch-Site": {"same-site"}}, // another port of this machine
			{"Origin": {"http://other.example"}},
			{"Host": {"localhost.other.example"}, "Sec-Fetch-Site": {"same-origin"}},
		} {
			assert.Equal(t, http.StatusForbidden, v.ask(http.MethodPost, path, header).status, header)
		}
	}
	assert.Equal(t, http.StatusForbidden, v.ask(http.MethodGet, "/", http.Header{"Host": {"other.example"}}).status)

	v.press("/wipe-board")
	seen := v.await("a note", func(seen view) bool { return len(seen.Notes) > 0 })
	assert.False(t, seen.WorkerDown)
	assert.Len(t, slices.DeleteFunc(seen.Notes, func(n note) bool { return n.Mended }), 1, "only the last press counted")
	v.leave()
}
