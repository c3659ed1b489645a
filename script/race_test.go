package script_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

// persist repeats a call until it has an answer.
func persist(t *testing.T, s *script.Script, call script.Call) int64 {
	for {
		n, err := tryInt(t, s, call)
		if !errors.Is(err, redrally.ErrUnavailable) {
			assert.NoError(t, err)
			return n
		}
	}
}

func TestConcurrentRepeatsOverASlowAndLossyLinkAgree(t *testing.T) {
	redistest.RunOn(t, redistest.Real, func(t *testing.T, env *redistest.Env) {
		const ids = 40
		var answers [3][ids]int64
		var calls sync.WaitGroup
		for process := range answers {
			client, proxy := env.FaultyClient(t)
			proxy.Delay(time.Duration(process) * 10 * time.Millisecond)
			proxy.DropReply(anyCall)
			proxy.DropReplies(faultproxy.OneIn(4, uint64(process)))
			count := openSource(t, client, countLine+"return runs")
			for id := range ids {
				calls.Go(func() { answers[process][id] = persist(t, count, amy(strconv.Itoa(id))) })
			}
		}
		calls.Wait()
		assert.Equal(t, answers[0], answers[1])
		assert.Equal(t, answers[0], answers[2])
		assert.EqualValues(t, ids, stored(t, env, "amy"))
	})
}

func TestMergedCallsEachGetTheirOwnAnswer(t *testing.T) {
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		proxy.Delay(5 * time.Millisecond) // so that calls wait together
		s := open(t, client, script.Config{Keys: []string{"n", "unused"}, Source: countLine + `
			local way = table.remove(ARGV, 1)
			if way == '1' then refuse(ARGV[1]) end
			if way == '2' then error(ARGV[1]) end
			return {KEYS[1], #KEYS, #ARGV, ARGV[1]}`})
		const callers, scopes = 120, 4
		var calls sync.WaitGroup
		replies, failures := make([]script.Reply, callers), make([]error, callers)
		for i := range callers {
			args := append([]string{strconv.Itoa(i % 3), fmt.Sprint("own ", i)}, make([]string, i%5)...)
			call := script.Call{Scope: strconv.Itoa(i % scopes), ID: strconv.Itoa(i), Args: args}
			calls.Go(func() { replies[i], failures[i] = s.Do(t.Context(), call) })
		}
		calls.Wait()
		for i := range callers {
			switch i % 3 {
			case 0:
				require.NoError(t, failures[i])
				assert.Equal(t, fmt.Sprintf(`[%q 2 %d "own %d"]`, keyOf(env, strconv.Itoa(i%scopes)), 1+i%5, i), show(t, replies[i]))
			case 1:
				assert.ErrorContains(t, failures[i], fmt.Sprintf(`refused with "own %d"`, i))
			default:
				assert.ErrorContains(t, failures[i], fmt.Sprintf(`failed at line 5 with "own %d"`, i))
			}
		}
		assert.EqualValues(t, callers/scopes, stored(t, env, "0"))
	})
}

func TestAnOverloadedProcessRefusesCallsUnsent(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, refuse := env.OverloadedClient(t)
		spend := openSource(t, client, spendSource)
		refuse.Store(true)
		for _, id := range []string{"a", ""} {
			err := errorOf(t, spend, amy(id, "5"))
			assert.ErrorIs(t, err, redrally.ErrOverloaded)
			assert.NotErrorIs(t, err, redrally.ErrOutcomeUnknown)
		}
		refuse.Store(false)
		assert.EqualValues(t, 25, doInt(t, spend, amy("a", "5")))
	})
}

func TestCallsAtTwiceTheLinksCapacityRunOnceEach(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		const perSecond, offered, replySize = 100, 150, 4000
		client, proxy := env.FaultyClient(t, redistest.Timeout(400*time.Millisecond))
		proxy.Limit(perSecond / 2 * replySize)
		source := countLine + "return string.rep('x', " + strconv.Itoa(replySize) + ")"
		count := openSource(t, client, source)

		var calls sync.WaitGroup
		var failed atomic.Int64
		start := time.Now()
		for i := range offered {
			<-time.After(time.Until(start.Add(time.Duration(i) * time.Second / perSecond))) // a ticker would skip when busy
			calls.Go(func() {
				if _, err := count.Do(t.Context(), amy(strconv.Itoa(i))); err != nil {
					assert.ErrorIs(t, err, redrally.ErrUnavailable)
					failed.Add(1)
				}
			})
		}
		calls.Wait()
		require.Positive(t, failed.Load(), "the link was not overloaded")

		direct := openSource(t, env.Client(t), source)
		for i := range offered {
			_, err := direct.Do(t.Context(), amy(strconv.Itoa(i)))
			require.NoError(t, err)
		}
		assert.EqualValues(t, offered, stored(t, env, "amy"))
	})
}

func TestRandomCallsAgreeWithAModel(t *testing.T) {
	type receipt struct{ amount, answer string }
	redistest.RunOn(t, eachLua, func(t *testing.T, env *redistest.Env) {
		spend, random := openSource(t, env.Client(t), spendSource), rand.New(rand.NewPCG(18, 0))
		spent, receipts := map[string]int{}, map[[2]string]receipt{}
		for step := range 200 {
			scope, id, amount := strconv.Itoa(random.IntN(3)), strconv.Itoa(random.IntN(25)), []int{-9, 14, 21}[random.IntN(3)]
			if random.IntN(5) == 0 {
				id = ""
			}
			want, seen := receipts[[2]string{scope, id}]
			switch {
			case seen && want.amount != strconv.Itoa(amount):
				want.answer = `script "game": ` + script.ErrIDReused.Error()
			case seen:
			case spent[scope]+amount > 30:
				want = receipt{strconv.Itoa(amount), `script "game": refused with "too_little"`}
			default:
				spent[scope] += amount
				want = receipt{strconv.Itoa(amount), strconv.Itoa(30 - spent[scope])}
			}
			if !seen && id != "" {
				receipts[[2]string{scope, id}] = want
			}

			reply, err := spend.Do(t.Context(), script.Call{Scope: scope, ID: id, Args: []string{strconv.Itoa(amount)}})
			got := show(t, reply)
			if err != nil {
				got = err.Error()
			}
			require.Equal(t, want.answer, got, "step %d", step)
		}
	})
}
