// What urr does only for a person at a terminal: colour, and a line that says what it is doing.
#pragma once

#include <string>
#include <string_view>

namespace urr {

enum class Tone { good, doubtful, bad };

/// The tone of what a command reports with this exit status.
Tone tone_of(int exit_status);

/// The text as it is, unless the descriptor is a capable terminal and NO_COLOR is unset or empty.
std::string coloured(int descriptor, Tone tone, std::string_view text);

/// Puts "urr: TEXT" on stderr, in place of the last such line, if that is a capable terminal and
/// this is no background job. The cursor stays at its start, so that other output overwrites it.
void show_status(std::string_view text);
/// Erases that line, if one is shown. tell() does so too.
void clear_status();

/// As tell(), for the message with which a command fails.
void tell_error(std::string_view message);

}  // namespace urr
