package cacheaside_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/cacheaside"
	"github.com/redrally/redrally/internal/test/redistest"
)

// The model's times, in hours.
const (
	modelTTL         = 4
	modelNotFoundTTL = 2
	modelGrace       = 3
)

type modelValue struct {
	result
	fresh, kept int
}

// model is one key, as seen by two schemas with stale-if-error.
type model struct {
	hour                 int
	values               [2]modelValue
	version, versionKept int
}

func (m *model) store(schema int, r result) {
	v := modelValue{r, m.hour + modelTTL, m.hour + modelTTL + modelGrace}
	if r.err != nil {
		v.fresh, v.kept = m.hour+modelNotFoundTTL, m.hour+modelNotFoundTTL
	}
	m.values[schema] = v
	if m.versionKept > m.hour {
		m.versionKept = max(m.versionKept, v.kept)
	}
}

func (m *model) get(schema int, loaded result, failed bool) result {
	switch v := m.values[schema]; {
	case m.hour < v.fresh, failed && m.hour < v.kept:
		return v.result
	case !failed:
		m.store(schema, loaded)
	}
	return loaded
}

func (m *model) set(schema, value int) {
	m.values = [2]modelValue{}
	m.store(schema, result{value: value})
}

func (m *model) setVersioned(schema, value, version int) {
	if m.versionKept <= m.hour || version > m.version {
		m.version, m.versionKept = version, m.hour+1
		m.set(schema, value)
	}
}

func TestRandomCallsAgreeWithAModel(t *testing.T) {
	slowTest(t)
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		ctx, client, random := t.Context(), env.Client(t), rand.New(rand.NewPCG(1, 2))
		var caches [2]*cache
		for schema := range caches {
			caches[schema] = open(t, client, config{
				Schema: schema, Jitter: time.Nanosecond,
				TTL: modelTTL * time.Hour, NotFoundTTL: modelNotFoundTTL * time.Hour, StaleIfError: modelGrace * time.Hour,
			})
		}
		var m model
		for step := range 1500 {
			env.SetTime(noon.Add(time.Duration(m.hour) * time.Hour))
			schema := random.IntN(2)
			switch c := caches[schema]; random.IntN(16) {
			case 0:
				m.values = [2]modelValue{}
				require.NoError(t, c.Invalidate(ctx, "amy"))
			case 1:
				m.set(schema, step)
				require.NoError(t, c.Set(ctx, "amy", step))
			case 2, 3:
				version := random.IntN(10)
				m.setVersioned(schema, step, version)
				require.NoError(t, c.SetVersioned(ctx, "amy", step, int64(version)))
			case 4, 5, 6, 7:
				m.hour += 1 + random.IntN(4)
			default:
				kind := random.IntN(3)
				loaded := []result{{err: errSource}, {err: cacheaside.ErrNotFound}, {value: step}}[kind]
				want := m.get(schema, loaded, kind == 0)
				got, err := c.Get(ctx, "amy", func(context.Context) (int, error) { return loaded.value, loaded.err })
				require.ErrorIs(t, err, want.err, "step %d", step)
				require.Equal(t, want.value, got, "step %d", step)
			}
		}
	})
}
