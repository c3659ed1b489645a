package workload

import (
	"errors"
	"fmt"
	"slices"
)

// maxFindings keeps a failure readable when one cause has many effects.
const maxFindings = 10

// Findings collects the ways in which a guarantee was broken. The zero value is empty.
type Findings struct {
	first  []error
	counts map[string]int // by format
}

// Addf records one. Only the first few of each format are kept.
func (f *Findings) Addf(format string, args ...any) {
	if f.counts == nil {
		f.counts = map[string]int{}
	}
	switch f.counts[format]++; {
	case f.counts[format] <= maxFindings:
		f.first = append(f.first, fmt.Errorf(format, args...))
	case f.counts[format] == maxFindings+1:
		f.first = append(f.first, errors.New("(and more of that kind)"))
	}
}

// Err returns the findings, or nil if there are none.
func (f *Findings) Err() error { return errors.Join(f.first...) }

// Unexpected returns err unless it is one of those that a fault may cause.
func Unexpected(err error, expected ...error) error {
	if slices.ContainsFunc(expected, func(class error) bool { return errors.Is(err, class) }) {
		return nil
	}
	return err
}
