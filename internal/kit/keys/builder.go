package keys

import "fmt"

// Space is a namespace of keys. The zero value has no prefix.
type Space struct {
	prefix string // escaped segments, each followed by a colon
}

// Sub returns the namespace nested under name.
func (s Space) Sub(name string) Space {
	return Space{prefix: string(appendEscaped([]byte(s.prefix), name, false)) + ":"}
}

// Prefix returns the text that every key of the namespace begins with.
func (s Space) Prefix() string { return s.prefix }

// Key returns the name of a key or channel, given the text for each of the
// family's fields. The hash tag must not come out empty.
func (s Space) Key(f *Family, values ...string) string {
	return s.Template(f).Key(values...)
}

// Template fills a family's first fields once, for keys that are built per call.
func (s Space) Template(f *Family, values ...string) Template {
	t := Template{head: s.prefix + f.Pattern + ":", fields: f.fields, tail: f.tail}
	t.head, t.fields = string(t.fill(nil, values)), t.fields[len(values):]
	return t
}

// Template is a key name whose last fields are still open.
type Template struct {
	head   string
	fields []field
	tail   string
}

// Key fills the remaining fields. A wrong count of values is a bug, and panics.
func (t Template) Key(values ...string) string {
	if len(values) != len(t.fields) {
		panic(fmt.Sprintf("keys: %s takes %d more values, not %d", t.head, len(t.fields), len(values)))
	}
	var buffer [128]byte
	return string(append(t.fill(buffer[:0], values), t.tail...))
}

func (t Template) fill(name []byte, values []string) []byte {
	name = append(name, t.head...)
	for i, value := range values {
		name = append(name, t.fields[i].before...)
		name = appendEscaped(name, value, t.fields[i].keepColon)
	}
	return name
}

// reserved holds the bytes that mean something in a key name, a hash tag, a glob,
// an ACL rule or a terminal.
var reserved = func() (table [256]bool) {
	for b := range ' ' + 1 {
		table[b] = true
	}
	for _, b := range []byte("%:{}*?[]\\\x7f") {
		table[b] = true
	}
	return table
}()

func appendEscaped(name []byte, text string, keepColon bool) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(text) {
		if b := text[i]; !reserved[b] || b == ':' && keepColon {
			name = append(name, b)
		} else {
			name = append(name, '%', digits[b>>4], digits[b&0xf])
		}
	}
	return name
}
