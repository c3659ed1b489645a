package scan

import (
	"iter"

	"github.com/redrally/redrally/internal/kit/lua"
)

// Fields takes a map, such as the reply to HELLO, and yields each name with a Reply of
// its value. A value that the caller does not read is skipped.
func Fields(reply *lua.Reply) iter.Seq2[string, *lua.Reply] {
	items := reply.List()
	return func(yield func(string, *lua.Reply) bool) {
		for items.Len() > 0 {
			name := items.Text()
			value := *items
			if items.Value(); items.Err() != nil || !yield(name, &value) {
				return
			}
		}
	}
}
