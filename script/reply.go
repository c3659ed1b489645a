package script

import (
	"strconv"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
)

// Reply is what a script returned: nil, a whole number, a string or a list of these.
//
// Lua's values are converted as Redis converts them. A number loses its fraction, true is 1,
// false and cjson.null are nil, a status such as OK is a string, and a list ends at its first nil.
//
// Asking for another type than a Reply has is an error that matches [redrally.ErrUnreadable].
type Reply struct{ value wire.Value }

// IsNil reports whether the script returned nothing, nil or false.
func (r Reply) IsNil() bool { return r.value.IsNil() }

// Int returns a number, or the value of a string in decimal. Lua's numbers are exact only up
// to 2^53, so return a larger one as the string that Redis gave.
func (r Reply) Int() (int64, error) {
	if r.value.Type != wire.String {
		return r.value.Int, r.expect(wire.Int)
	}
	n, err := strconv.ParseInt(r.value.Text, 10, 64)
	if err != nil {
		return 0, errs.Unreadablef("script: the reply %.40q is not a whole number of 64 bits", r.value.Text)
	}
	return n, nil
}

// Text returns a string, byte for byte.
func (r Reply) Text() (string, error) { return r.value.Text, r.expect(wire.String) }

// List returns the items of a list.
func (r Reply) List() ([]Reply, error) {
	if err := r.expect(wire.Array); err != nil {
		return nil, err
	}
	items := make([]Reply, len(r.value.Items))
	for i, item := range r.value.Items {
		items[i] = Reply{item}
	}
	return items, nil
}

func (r Reply) expect(t wire.Type) error {
	if r.value.Type != t {
		return errs.Unreadablef("script: the reply is %s, not %s", r.value.Type, t)
	}
	return nil
}
