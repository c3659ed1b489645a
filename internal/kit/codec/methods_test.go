package codec_test

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/kit/codec"
)

type (
	item  interface{ Kind() string }
	sword struct{ Damage int }

	// These have only UnmarshalJSON.
	slot     struct{ Item item }
	bag      []item
	envelope struct{ Data any }

	stamped struct {
		time.Time
		Name string
	}
	// dated is stamped with methods of its own.
	dated     stamped
	datedForm struct {
		At   time.Time
		Name string
	}
)

func (sword) Kind() string { return "sword" }

func (s *slot) UnmarshalJSON(data []byte) error {
	var form struct{ Item sword }
	err := json.Unmarshal(data, &form)
	s.Item = form.Item
	return err
}

func (b *bag) UnmarshalJSON(data []byte) error {
	var swords []sword
	err := json.Unmarshal(data, &swords)
	for _, s := range swords {
		*b = append(*b, s)
	}
	return err
}

func (e *envelope) UnmarshalJSON(data []byte) error {
	var form struct{ Data int64 }
	err := json.Unmarshal(data, &form)
	e.Data = form.Data
	return err
}

func (d *dated) MarshalJSON() ([]byte, error) { return json.Marshal(datedForm{d.Time, d.Name}) }

func (d *dated) UnmarshalJSON(data []byte) error {
	var form datedForm
	err := json.Unmarshal(data, &form)
	d.Time, d.Name = form.At, form.Name
	return err
}

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestATypeThatDecodesItselfIsTrusted(t *testing.T) {
	require.NoError(t, codec.Check[bag]())
	require.NoError(t, codec.Check[map[string]*bag]())
	roundTrip(t, slot{sword{3}}, `{"Item":{"Damage":3}}`)
	roundTrip(t, map[string]bag{"amy": {sword{3}}}, `{"amy":[{"Damage":3}]}`)
	roundTrip(t, []*envelope{{int64(inexact)}}, `[{"Data":9007199254740993}]`)
	assert.ErrorContains(t, encode[any](envelope{int64(inexact)}), "round the number", "in an interface its method is not used")
}

func TestAFieldThatAPromotedMethodWouldDropIsRefused(t *testing.T) {
	type (
		host struct {
			*netip.Addr
			Name string
		}
		named struct {
			slot
			guild
		}
	)
	amy := stamped{newYear, "amy"}
	for i, err := range []error{
		encode(amy),
		encode[any](amy),
		encode(map[string]stamped{"a": amy}),
		encode(struct{ *stamped }{&amy}),
		encode(host{new(netip.IPv6Loopback()), "amy"}),
		encode(named{slot{sword{3}}, guild{"reds"}}),
	} {
		require.ErrorContains(t, err, "would drop the field Name", "case %d", i)
	}
	roundTrip(t, stamped{Time: newYear}, `"2030-01-01T00:00:00Z"`)
	roundTrip(t, dated(amy), `{"At":"2030-01-01T00:00:00Z","Name":"amy"}`)
}

func TestOtherValuesInAnInterfaceComeBackAsJSONsOwnTypes(t *testing.T) {
	c := codec.Default[[]any]()
	text, err := codec.Encode(c, "", []any{[]byte{1, 2}, newYear, guild{"reds"}})
	require.NoError(t, err)
	back, err := codec.Decode(c, text)
	require.NoError(t, err)
	assert.Equal(t, []any{"AQI=", "2030-01-01T00:00:00Z", map[string]any{"Name": "reds"}}, back)
}
