package serverurl

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Secrets keeps passwords out of messages. The zero value knows of none.
//
// The first defence is that no message repeats a URL or what a parser said of one. This
// is the second, for the texts of libraries and servers, and for a URL given by mistake
// in the place of a name or of another flag's value.
type Secrets struct{ texts []string }

// Learn adds texts to those that are hidden.
func (s *Secrets) Learn(texts ...string) {
	for _, text := range texts {
		if quoted := strconv.Quote(text); text != "" {
			s.texts = append(s.texts, text, quoted[1:len(quoted)-1])
		}
	}
	slices.SortFunc(s.texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// InArguments returns the arguments of a program that look as if they held a password.
func InArguments(args []string) *Secrets {
	s := &Secrets{}
	for _, arg := range args {
		_, afterColon, _ := strings.Cut(arg, ":")
		if !strings.Contains(arg, "://") && !strings.Contains(arg, "password=") && !strings.Contains(afterColon, "@") {
			continue
		}
		if s.Learn(arg); arg[0] != '-' {
			continue
		}
		// The flag package may repeat either side of an equals sign.
		name, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if s.Learn(value); strings.Contains(name, ":") {
			s.Learn(name)
		}
	}
	return s
}

// Hide returns message without the secrets.
func (s *Secrets) Hide(message string) string {
	// A server that does not know HELLO or AUTH repeats the start of their arguments.
	message, _, _ = strings.Cut(message, ", with args beginning with")
	var pairs []string
	for _, text := range s.texts {
		pairs = append(pairs, text, "[hidden]")
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// Writer returns a Writer that hides the secrets in each write, and passes it on to out.
func (s *Secrets) Writer(out io.Writer) io.Writer { return hidingWriter{s, out} }

type hidingWriter struct {
	secrets *Secrets
	out     io.Writer
}

func (w hidingWriter) Write(message []byte) (int, error) {
	if _, err := io.WriteString(w.out, w.secrets.Hide(string(message))); err != nil {
		return 0, err
	}
	return len(message), nil
}
