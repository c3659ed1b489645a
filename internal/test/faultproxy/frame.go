package faultproxy

import (
	"bufio"
	"io"
	"strconv"
	"strings"
)

// frame is one complete RESP2 or RESP3 message.
type frame struct {
	raw   []byte
	texts []string // its bulk strings, which for a request are the arguments
}

func readFrame(in *bufio.Reader) (frame, error) {
	var f frame
	for missing := 1; missing > 0; missing-- {
		line, err := in.ReadString('\n')
		if err != nil {
			return frame{}, err
		}
		f.raw = append(f.raw, line...)
		n, err := strconv.Atoi(strings.TrimSpace(line[1:]))
		if err != nil || n < 0 {
			continue // a simple value, or nil
		}
		switch line[0] {
		case '*', '~', '>':
			missing += n
		case '%':
			missing += 2 * n
		case '$', '=', '!':
			body := make([]byte, n+len("\r\n"))
			if _, err := io.ReadFull(in, body); err != nil {
				return frame{}, err
			}
			f.raw = append(f.raw, body...)
			f.texts = append(f.texts, string(body[:n]))
		}
	}
	return f, nil
}
