package codec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

const inexact = 1<<53 + 1

type (
	wallet struct{ coins int }
	guild  struct{ Name string }
	tree   []tree
	member struct {
		player
		guild
	}
)

func encode[V any](value V) error {
	_, err := codec.Encode(codec.Default[V](), "", value)
	return err
}

func TestValuesThatJSONWouldAlterAreRefused(t *testing.T) {
	for _, tt := range []struct {
		err  error
		want string
	}{
		{encode(map[string]any{"id": int64(inexact)}), "round the number 9007199254740993"},
		{encode([]any{-inexact}), "round the number -9007199254740993"},
		{encode[any](uint64(math.MaxUint64)), "round the number"},
		{encode[any](&player{Level: inexact}), "field Level: JSON would round"},
		{encode[any](json.Number("9007199254740993")), "round the number"},
		{encode[any](big.NewInt(inexact)), "round the number"},
		{encode[any](json.RawMessage(`{"a": [1, 9007199254740993]}`)), "round the number"},
		{encode(player{Name: "am\xff"}), "field Name: JSON would alter a string"},
		{encode([1]string{"\xc3"}), "not valid UTF-8"},
		{encode(map[string]int{"\xff": 1}), "a map's key"},
		{encode(struct{ Wallet wallet }{wallet{5}}), "codec_test.wallet, which has only unexported fields"},
		{encode(map[string]big.Int{"a": *big.NewInt(1)}), "big.Int"}, // its methods are out of reach in a map
		{encode[any](errors.New("lost")), "only unexported fields"},
		{encode(struct{ Err error }{errors.New("lost")}), "in the interface error"},
		{encode(member{guild: guild{"reds"}}), "has two of that name"},
		{encode(time.Date(1880, 1, 1, 0, 0, 0, 0, time.FixedZone("LMT", -17762))), "move the time"},
	} {
		assert.ErrorContains(t, tt.err, tt.want)
	}
}

func TestValuesThatJSONKeepsAreAccepted(t *testing.T) {
	type account struct {
		sync.Mutex
		*guild
		player `json:"player"`
		Name   string
		ID     int64 `json:",string"`
		Raw    []byte
		Wallet wallet
		Secret string `json:"-"`
		Err    error
		note   string
	}
	value := &account{guild: &guild{"\xff"}, Name: "\ufffd", ID: inexact, Raw: []byte{0xff}, Secret: "\xff", note: "\xff"}
	require.NoError(t, encode(value))
	require.NoError(t, encode[any](value))
	require.NoError(t, encode(&account{}))
	require.NoError(t, encode([]any{time.Now(), netip.IPv6Loopback(), big.NewInt(7), json.Number("0.1"), nil}))
	roundTrip(t, []int64{inexact}, "[9007199254740993]")
	roundTrip(t, member{player: player{Level: 3}}, `{"Level":3}`)
}

func TestNumbersInAnInterfaceComeBackAsEqualFloats(t *testing.T) {
	c := codec.Default[[]any]()
	text, err := codec.Encode(c, "", []any{7, int64(1 << 60), 1.2345678901234568e18})
	require.NoError(t, err)
	back, err := codec.Decode(c, text)
	require.NoError(t, err)
	assert.Equal(t, []any{7.0, float64(1 << 60), 1.2345678901234568e18}, back)
}

func TestCheckRefusesTypesThatJSONCannotCarry(t *testing.T) {
	for name, err := range map[string]error{
		"codec_test.wallet":              codec.Check[wallet](),
		"map[int][]*codec_test.wallet":   codec.Check[map[int][]*wallet](),
		"struct { codec_test.wallet }":   codec.Check[struct{ wallet }](),
		"map[codec_test.guild]int":       codec.Check[map[guild]int](),
		"fmt.Stringer is an interface":   codec.Check[fmt.Stringer](),
		"complex128 has no form in JSON": codec.Check[[]complex128](),
	} {
		require.ErrorIs(t, err, errs.ErrInvalid, name)
		assert.ErrorContains(t, err, name)
	}
	assert.NoError(t, errors.Join(
		codec.Check[string](), codec.Check[[]byte](), codec.Check[any](), codec.Check[struct{}](), codec.Check[tree](),
		codec.Check[time.Time](), codec.Check[*big.Int](), codec.Check[map[netip.Addr]member](),
		codec.Check[struct{ Wallet wallet }](),
	))
}
