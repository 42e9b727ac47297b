#!powershell
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

#AnsibleRequires -CSharpUtil Ansible.Basic

$module = [Ansible.Basic.AnsibleModule]::Create($args, @{ options = @{}; supports_check_mode = $true })

# Windows PowerShell 5.1 compiles C# 5.
Add-Type -TypeDefinition @'
using System;
using System.ComponentModel;
using System.Runtime.InteropServices;

namespace Ccx.Epyc
{
    public static class Native
    {
        private const int InsufficientBuffer = 122;

        [DllImport("kernel32.dll", SetLastError = true)]
        private static extern bool GetLogicalProcessorInformationEx(int kind, [Out] byte[] buffer, ref int length);

        [DllImport("kernel32.dll")]
        private static extern IntPtr LocalFree(IntPtr memory);

        [DllImport("powrprof.dll")]
        private static extern int PowerGetActiveScheme(IntPtr rootKey, out IntPtr scheme);

        public static string Processors(int kind)
        {
            byte[] buffer = new byte[0];
            int length = 0;
            // A call that fails for want of room gives the length for the next.
            while (!GetLogicalProcessorInformationEx(kind, buffer, ref length))
            {
                int error = Marshal.GetLastWin32Error();
                if (error != InsufficientBuffer || length <= buffer.Length)
                    throw new Win32Exception(error);
                buffer = new byte[length];
            }
            return Convert.ToBase64String(buffer, 0, length);
        }

        public static string PowerPlan()
        {
            IntPtr scheme;
            if (PowerGetActiveScheme(IntPtr.Zero, out scheme) != 0)
                return "";
            string guid = Marshal.PtrToStructure(scheme, typeof(Guid)).ToString();
            LocalFree(scheme);
            return guid;
        }
    }
}
'@

function Get-DeviceValue([string]$Id, [string]$Name) {
    $property = Get-PnpDeviceProperty -InstanceId $Id -KeyName "DEVPKEY_Device_$Name" -ErrorAction SilentlyContinue
    if ($property -and $property.PSObject.Properties['Data']) { $property.Data }
}

function Get-PciFunction([string]$Id, [string]$Class) {
    # The nearest PCI function at or above a device, if it is of this class.
    while ($Id -and $Id -notlike 'PCI\*') { $Id = Get-DeviceValue $Id 'Parent' }
    if ($Id -and @(Get-DeviceValue $Id 'CompatibleIds') -like "*CC_$Class*") {
        $node = Get-DeviceValue $Id 'Numa_Node'
        @{
            bus = [long](Get-DeviceValue $Id 'BusNumber')
            address = [long](Get-DeviceValue $Id 'Address')
            node = if ($null -eq $node) { $null } else { [long]$node }
        }
    }
}

if (-not [Environment]::Is64BitProcess) {
    $module.FailJson('a 32-bit PowerShell sees only some of the CPUs; connect to the 64-bit one')
}

$relationAll = 0xffff
$relationNumaNodeEx = 6
$build = [int](Get-ItemProperty -LiteralPath 'HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion').CurrentBuildNumber
$cpu = Get-ItemProperty -LiteralPath 'HKLM:\HARDWARE\DESCRIPTION\System\CentralProcessor\0'
$machine = Get-CimInstance -ClassName Win32_ComputerSystem

$disks = foreach ($disk in Get-CimInstance -ClassName Win32_DiskDrive) {
    $function = Get-PciFunction $disk.PNPDeviceID '0108'
    if ($function) { $function + @{ number = [int]$disk.Index } }
}
$nics = foreach ($nic in Get-NetAdapter -Physical) {
    $function = Get-PciFunction $nic.PnPDeviceID '02'
    if ($function) { $function + @{ name = [string]$nic.Name } }
}

$module.Result.readings = @{
    processors = [Ccx.Epyc.Native]::Processors($relationAll)
    # From Server 2022 a node can span groups, and this lists them all.
    nodes = if ($build -ge 20348) { [Ccx.Epyc.Native]::Processors($relationNumaNodeEx) } else { '' }
    vendor = [string]$cpu.VendorIdentifier
    brand = [string]$cpu.ProcessorNameString
    identifier = [string]$cpu.Identifier
    machine = "$($machine.Manufacturer) $($machine.Model)"
    build = $build
    power_plan = [Ccx.Epyc.Native]::PowerPlan()
    disks = @($disks)
    nics = @($nics)
}
$module.ExitJson()
