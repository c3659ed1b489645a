// Package lua is both ends of a script call: it loads the patterns' embedded scripts,
// writes their arguments and reads their replies.
//
// In a script, a line of the form
//
//	--include clock.lua
//
// is replaced by that file from the script's own folder or, failing that, from
// this package's lib folder. A file is included once however often it is named.
package lua

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
)

//go:embed lib/*.lua
var lib embed.FS

// Script is a complete Lua program.
type Script = wire.Script

// MustLoad reads a script from embedded files. It is meant for package-level
// variables, and panics if a file is missing.
func MustLoad(files fs.FS, name string) *Script {
	l := loader{files: files, dir: path.Dir(name), seen: map[string]bool{}}
	if err := l.include(path.Base(name)); err != nil {
		panic(fmt.Sprintf("load %s: %v", name, err))
	}
	return wire.NewScript(path.Base(name), l.out.String())
}

type loader struct {
	files fs.FS
	dir   string
	seen  map[string]bool
	out   strings.Builder
}

func (l *loader) include(name string) error {
	if l.seen[name] {
		return nil
	}
	l.seen[name] = true
	text, err := fs.ReadFile(l.files, path.Join(l.dir, name))
	if err != nil {
		if text, err = lib.ReadFile(path.Join("lib", name)); err != nil {
			return err
		}
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if other, ok := strings.CutPrefix(line, "--include "); ok {
			if err := l.include(other); err != nil {
				return err
			}
			continue
		}
		l.out.WriteString(line + "\n")
	}
	return nil
}
