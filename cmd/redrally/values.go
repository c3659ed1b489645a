package main

import (
	"errors"
	"flag"
	"strings"
	"time"
)

// repeated is a flag that may be given several times.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, " ") }

func (r *repeated) Set(value string) error {
	if value == "" {
		return errors.New("it is empty")
	}
	*r = append(*r, value)
	return nil
}

// explainForm makes a flag say how its value is written, where it would say "parse error".
func explainForm(f *flag.Flag) {
	value, ok := f.Value.(flag.Getter)
	if !ok {
		return
	}
	switch value.Get().(type) {
	case time.Duration:
		f.Value = formed{Value: value, form: "write a number and its unit, such as 5s or 500ms"}
	case int, int64:
		f.Value = formed{Value: value, form: "write a whole number in digits alone, such as " + f.DefValue}
	case bool:
		f.Value = formed{Value: value, form: "write -" + f.Name + " alone, or with =true or =false", isSwitch: true}
	}
}

// formed is a value whose error is its form. White space around it does not count.
type formed struct {
	flag.Value
	form     string
	isSwitch bool
}

func (f formed) IsBoolFlag() bool { return f.isSwitch }

func (f formed) Set(text string) error {
	if f.Value.Set(strings.TrimSpace(text)) != nil {
		return errors.New(f.form)
	}
	return nil
}
