package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/redrally/redrally/ops/keyspace"
)

// readText returns a file as UTF-8, also if an editor has saved it with a byte-order mark.
func readText(name string) ([]byte, error) {
	saved, err := os.ReadFile(name) //nolint:gosec // the operator names it
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}

func readFamilies(name string) (families []keyspace.Family, err error) {
	if name == "" {
		return nil, nil
	}
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&families); err == nil && decoder.More() {
		err = errors.New("there is more after the array")
	}
	if err != nil {
		return nil, fmt.Errorf(`%s; the file must hold one JSON array, such as [{"match": "profile:*", "expires": true}]`,
			describeJSONError(text, err))
	}
	return families, nil
}

// describeJSONError gives a line's number where it can, and no names of Go's types.
func describeJSONError(text []byte, err error) string {
	line := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("line %d: %v", line(syntax.Offset), syntax)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("line %d: %s cannot be a JSON %s", line(mismatch.Offset), cmp.Or(mismatch.Field, "this"), mismatch.Value)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it ends too soon"
	}
	return err.Error()
}
