#pragma once

// Where measured descriptions are kept, and how they come to stand for the device at hand.

#include <filesystem>
#include <functional>

#include "device/device.h"

namespace tegula::device {

using Warn = std::function<void(const std::string&)>;

/// Text that differs between devices whose rates may differ, and does not depend on the threads in use.
std::string identity_of(const Device& at_hand);

/// $TEGULA_CALIBRATIONS, else $XDG_DATA_HOME/tegula/calibrations, else the same under ~/.local/share. Empty if the
/// first is "none", or none of them is set.
std::filesystem::path calibration_folder();

/// The device's file there, if there is such a folder.
std::filesystem::path calibration_file(const Device& at_hand);

/// The calibration in `file`. Throws an Error if it is damaged, too new, or not one of this device.
Device read_calibration(const std::filesystem::path& file, const Device& at_hand);

/// The device with its calibration's rates, adapted to its number of threads. With no calibration it is unchanged, and
/// so it is with one that cannot be used, of which `warn` hears.
Device calibrated(const Device& at_hand, const Warn& warn);

}  // namespace tegula::device
