package script

import (
	"embed"
	"regexp"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
)

//go:embed scripts/*.lua
var scripts embed.FS

var wrapper = lua.MustLoad(scripts, "scripts/run.lua")

// maxMessage is answer.lua's MAX_MESSAGE.
const maxMessage = 1 << 10

// program is a user's source within run.lua.
type program struct {
	script              *lua.Script
	firstLine, lastLine int // of the user's source
}

func newProgram(source string, readOnly bool) program {
	// Lua takes a lone carriage return for a line break too, and so must the count of lines.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	source = strings.TrimSuffix(source, "\n")
	head, tail, _ := strings.Cut(wrapper.Source, "--source")
	script := wire.NewScript("script.lua", head+source+tail)
	script.ReadOnly = readOnly
	last := strings.Count(script.Source, "\n") - strings.Count(tail, "\n") + 1
	return program{script: script, firstLine: last - strings.Count(source, "\n"), lastLine: last}
}

var (
	// syntaxError has Redis's form or miniredis's, which gives no line for the end of the text.
	syntaxError = regexp.MustCompile(`(?:user_script:(\d+):|<string> line:(\d+)\(column:\d+\)|<string> at EOF:) +(.*)`)
	// openedAt is how Redis names the start of a block that is not closed.
	openedAt = regexp.MustCompile(`\(to close '(?:\w+|.)' at line (\d+)\)`)
)

// explain puts a server's complaint about the program's syntax in terms of the user's source.
// It returns any other error as it is.
func (p program) explain(err error) error {
	if code, detail := wire.Reason(err); code != "Error" || !strings.HasPrefix(detail, "compiling script") {
		return err
	}
	failure := p.locate(err.Error())
	failure.Message = failure.Message[:min(len(failure.Message), maxMessage)]
	return errs.Invalidf("Config.Source does not compile: %w", failure)
}

func (p program) locate(complaint string) *Error {
	// This stands for words that would be about run.lua.
	const unbalanced = "an end, a bracket or a quote is missing, or is one too many"
	match := syntaxError.FindStringSubmatch(complaint)
	if match == nil {
		return &Error{Message: complaint}
	}
	line, within := p.userLine(match[1] + match[2])
	if !within {
		return &Error{Line: p.lastLine - p.firstLine + 1, Message: unbalanced}
	}
	message := match[3]
	if at := openedAt.FindStringSubmatchIndex(message); at != nil {
		opening, within := p.userLine(message[at[2]:at[3]])
		if !within {
			return &Error{Line: line, Message: unbalanced}
		}
		message = message[:at[2]] + strconv.Itoa(opening) + message[at[3]:]
	}
	return &Error{Line: line, Message: message}
}

// userLine turns the number of one of the program's lines into that of the user's source.
func (p program) userLine(digits string) (line int, within bool) {
	line, err := strconv.Atoi(digits)
	return line - p.firstLine + 1, err == nil && p.firstLine <= line && line <= p.lastLine
}
