package formats_test

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
)

// epoch is the time that scripts read when a scenario begins, whatever the date. It is
// a Wednesday.
var epoch = time.Date(2026, time.March, 4, 12, 10, 0, 123456000, time.UTC)

const day = 24 * time.Hour

// odd is a name with what keys and records must escape.
const odd = "zoë {1}: 50%,*"

// fixture is what a scenario works with.
type fixture struct {
	file
	t         *testing.T
	env       *redistest.Env
	client    *redrally.Client
	proxy     *faultproxy.Proxy // of the client that stores
	recording bool
}

func (f *fixture) run(use func(*testing.T, *fixture)) {
	f.client = f.env.Client(f.t)
	f.at(0)
	use(f.t, f)
}

// at stops the scripts' clock that long after the epoch, and returns the time.
func (f *fixture) at(d time.Duration) time.Time {
	f.env.SetTime(epoch.Add(d))
	return epoch.Add(d)
}

// note returns what the scenario put in notes when it stored, such as a token.
func (f *fixture) note(name string) string {
	f.t.Helper()
	require.Contains(f.t, f.notes, name)
	return f.notes[name]
}

// keysOf returns the keys of a family that exist now.
func (f *fixture) keysOf(family *keys.Family) []string {
	return slices.DeleteFunc(f.env.AllKeys(f.t), func(key string) bool { return keys.Lookup(key) != family })
}

// background runs work until the function that it returns is called, or the test ends.
func background(t *testing.T, work func(ctx context.Context)) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	stop = func() {
		cancel()
		redistest.Receive(t, done)
	}
	t.Cleanup(stop)
	return stop
}

// result is what a call returned.
type result[T any] struct {
	value T
	err   error
}

func of[T any](value T, err error) result[T] { return result[T]{value, err} }

func all[T any](items iter.Seq2[T, error]) (r result[[]T]) {
	for item, err := range items {
		if r.err = err; err != nil {
			break
		}
		r.value = append(r.value, item)
	}
	return r
}

func (r result[T]) must(t *testing.T) T {
	t.Helper()
	require.NoError(t, r.err)
	return r.value
}

// expect checks that a call gave the answer that it gave when the fixture was recorded.
func (r result[T]) expect(f *fixture, question string) T {
	f.t.Helper()
	require.NoError(f.t, r.err, question)
	got, err := json.Marshal(r.value)
	require.NoError(f.t, err)
	want, known := f.answers[question]
	if f.recording {
		require.False(f.t, known, "%q is asked twice", question)
		f.answers[question] = string(got)
		return r.value
	}
	require.True(f.t, known, "the fixture has no answer to %q", question)
	delete(f.answers, question)
	if !covers(got, []byte(want)) {
		assert.Equal(f.t, want, string(got), question)
	}
	return r.value
}

// covers reports whether got is want, but for fields that a struct has gained since.
func covers(got, want json.RawMessage) bool {
	var gotFields, wantFields map[string]json.RawMessage
	if json.Unmarshal(got, &gotFields) == nil && json.Unmarshal(want, &wantFields) == nil && len(wantFields) > 0 {
		for name, field := range wantFields {
			if !covers(gotFields[name], field) {
				return false
			}
		}
		return true
	}
	var gotItems, wantItems []json.RawMessage
	if json.Unmarshal(got, &gotItems) == nil && json.Unmarshal(want, &wantItems) == nil {
		return slices.EqualFunc(gotItems, wantItems, covers)
	}
	return string(got) == string(want)
}

func TestAnAnswerMayOnlyGainFields(t *testing.T) {
	const want = `[{"A":1,"B":["x"]}]`
	for got, ok := range map[string]bool{
		want:                        true,
		`[{"A":1,"B":["x"],"C":2}]`: true,
		`[{"A":2,"B":["x"]}]`:       false,
		`[{"A":1}]`:                 false,
		`[{"A":1,"B":["x","y"]}]`:   false,
		`null`:                      false,
	} {
		assert.Equal(t, ok, covers([]byte(got), []byte(want)), got)
	}
}
