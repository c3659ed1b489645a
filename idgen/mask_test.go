package idgen_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/idgen"
)

// secretFrom returns 32 bytes that count up from first.
func secretFrom(first byte) []byte {
	secret := make([]byte, 32)
	for i := range secret {
		secret[i] = first + byte(i)
	}
	return secret
}

func newMask(tb testing.TB, secret []byte) *idgen.Mask {
	tb.Helper()
	mask, err := idgen.NewMask(secret)
	require.NoError(tb, err)
	return mask
}

func assertReveals(t *testing.T, mask *idgen.Mask, text string, want idgen.ID) {
	t.Helper()
	id, err := mask.Reveal(text)
	require.NoError(t, err)
	assert.Equal(t, want, id)
}

func assertRefuses(t *testing.T, mask *idgen.Mask, text string) {
	t.Helper()
	id, err := mask.Reveal(text)
	require.ErrorIs(t, err, redrally.ErrInvalid, "%q", text)
	assert.Zero(t, id)
}

// These texts are in people's bookmarks. They come from OpenSSL's HKDF and AES-256.
func TestAMasksTextNeverChanges(t *testing.T) {
	mask := newMask(t, secretFrom(0))
	for id, text := range map[idgen.ID]string{
		0:                  "t_5JTXhrgcSJg-IJ_C25hw",
		1:                  "tDxk8MrLScr7RLQGku4jBA",
		175928847299117063: "wGHFj-lYUAfro3UwIGjZiQ",
		math.MaxInt64:      "FqqDxCT5loMojOcmEAkd9g",
	} {
		assert.Equal(t, text, mask.Hide(id))
		assertReveals(t, mask, text, id)
	}
}

func TestEveryHiddenIDIsRevealed(t *testing.T) {
	mask, random := newMask(t, secretFrom(0)), rand.New(rand.NewPCG(19, 0))
	for range 1000 {
		id := idgen.ID(random.Int64() >> random.IntN(63))
		assert.Regexp(t, `^[\w-]{22}$`, mask.Hide(id))
		assertReveals(t, mask, mask.Hide(id), id)
	}
}

func TestTheTextsOfNeighboursAreUnalike(t *testing.T) {
	const pairs, first = 2000, 175928847299117063
	mask := newMask(t, secretFrom(0))
	ascending, differing := 0, make([]int, 16) // bits, in each byte
	for id := idgen.ID(first); id < first+pairs; id++ {
		a, b := must(base64.RawURLEncoding.DecodeString(mask.Hide(id))), must(base64.RawURLEncoding.DecodeString(mask.Hide(id+1)))
		if bytes.Compare(a, b) < 0 {
			ascending++
		}
		for i := range a {
			differing[i] += bits.OnesCount8(a[i] ^ b[i])
		}
	}
	assert.InEpsilon(t, pairs/2, ascending, 0.05)
	assert.InEpsilonSlice(t, slices.Repeat([]int{4 * pairs}, 16), differing, 0.05)
}

func TestAMadeUpOrAlteredTextIsRefused(t *testing.T) {
	mask := newMask(t, secretFrom(0))
	text := mask.Hide(42)
	for i := range len(text) {
		for b := range 256 {
			if altered := text[:i] + string([]byte{byte(b)}) + text[i+1:]; altered != text {
				assertRefuses(t, mask, altered)
			}
		}
	}
	for _, other := range []string{
		"", "42", text[1:], text + "==", text + "\n", " " + text, text[:20] + "\r\n", strings.ToLower(text),
		strings.Repeat("A", 22), strings.Repeat(text, 1000), newMask(t, secretFrom(1)).Hide(42),
	} {
		assertRefuses(t, mask, other)
	}
}

func TestOldSecretsRevealButDoNotHide(t *testing.T) {
	first, second, third := newMask(t, secretFrom(1)), newMask(t, secretFrom(2)), newMask(t, secretFrom(3))
	rotated, err := third.WithOldSecrets(secretFrom(2), secretFrom(1))
	require.NoError(t, err)
	assert.Equal(t, third.Hide(42), rotated.Hide(42))
	for _, mask := range []*idgen.Mask{first, second, third} {
		assertReveals(t, rotated, mask.Hide(42), 42)
	}
	assertRefuses(t, third, second.Hide(42))

	// Two masks made from one share nothing.
	withFourth, err := rotated.WithOldSecrets(secretFrom(4))
	require.NoError(t, err)
	_, err = rotated.WithOldSecrets(secretFrom(5))
	require.NoError(t, err)
	assertReveals(t, withFourth, newMask(t, secretFrom(4)).Hide(42), 42)
	assertRefuses(t, withFourth, newMask(t, secretFrom(5)).Hide(42))
}

func TestBadSecretsAreRefusedAndNotShown(t *testing.T) {
	mask := newMask(t, secretFrom(0))
	for _, size := range []int{0, 16, 31, 33, 64} {
		secret := bytes.Repeat([]byte("z"), size)
		_, err := idgen.NewMask(secret)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		assert.ErrorContains(t, err, fmt.Sprintf("the secret has %d bytes", size))
		assert.NotContains(t, err.Error(), "zz")
		_, err = mask.WithOldSecrets(secretFrom(1), secret)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		assert.ErrorContains(t, err, "old secret 2")
	}
	_, err := mask.WithOldSecrets(slices.Repeat([][]byte{secretFrom(1)}, 64)...)
	require.ErrorIs(t, err, redrally.ErrInvalid)
}

func BenchmarkMask(b *testing.B) {
	mask := newMask(b, secretFrom(0))
	b.ReportAllocs()
	for b.Loop() {
		if id, err := mask.Reveal(mask.Hide(42)); id != 42 {
			b.Fatal(id, err)
		}
	}
}
