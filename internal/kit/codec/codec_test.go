package codec_test

import (
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

type player struct {
	Name  string
	Level int
}

func roundTrip[V any](t *testing.T, value V, want string) {
	t.Helper()
	c := codec.Default[V]()
	text, err := codec.Encode(c, "", value)
	require.NoError(t, err)
	assert.Equal(t, want, text)
	back, err := codec.Decode(c, text)
	require.NoError(t, err)
	assert.Equal(t, value, back)
}

func TestDefaultIsJSONExceptForBytesAndStrings(t *testing.T) {
	type name string
	roundTrip(t, "\xff\x00\"", "\xff\x00\"")
	roundTrip(t, []byte("\xff\x00\""), "\xff\x00\"")
	roundTrip(t, name("amy"), `"amy"`)
	roundTrip(t, player{"amy", 3}, `{"Name":"amy","Level":3}`)
	roundTrip(t, (*player)(nil), "null")
	roundTrip(t, *big.NewInt(7), "7") // its methods have pointer receivers
}

func TestBytesAreNeverShared(t *testing.T) {
	c, value := codec.Default[[]byte](), []byte("abc")
	text, err := codec.Encode(c, "=", value)
	require.NoError(t, err)
	value[0] = 'x'
	decoded, err := codec.Decode(c, text)
	require.NoError(t, err)
	decoded[1] = 'y'
	assert.Equal(t, "=abc", text)
}

func TestErrorsNameTheTypeAndCarryNoHalfValue(t *testing.T) {
	_, err := codec.Encode(codec.Default[float64](), "", math.NaN())
	require.ErrorContains(t, err, "encode float64")
	value, err := codec.Decode(codec.Default[player](), `{"Name":"amy","Level":"high"}`)
	require.ErrorContains(t, err, "decode codec_test.player")
	assert.Zero(t, value)
}

type panicky struct{}

func (panicky) Encode(int) ([]byte, error) { panic("no") }
func (panicky) Decode([]byte) (int, error) { panic("no") }

func TestPanicsBecomeErrors(t *testing.T) {
	var panicked *errs.PanicError
	_, err := codec.Encode(panicky{}, "", 1)
	require.ErrorAs(t, err, &panicked)
	_, err = codec.Decode(panicky{}, "1")
	require.ErrorAs(t, err, &panicked)
}
