"""The vendors' own names for the structures and numbers that hwtop declares.

A structure lists each of the vendor's versions of it, with members as OURS=THEIRS, or as one name
if both agree. A member that ends in "+" may be larger in hwtop. A number is a C expression, or
several joined by " or ".
"""

from dataclasses import dataclass, field


@dataclass
class Names:
    sources: str
    headers: list
    library: str
    prefix: str  # of the structures that hwtop declares for the vendor's
    structures: dict
    numbers: dict
    own_numbers: str  # hwtop's own limits and units, and facts that no header has
    newest_functions: str = ""  # in the header, but not yet in the library that is compared
    options: list = field(default_factory=list)


def each(prefix, names, between=" or "):
    return between.join(prefix + name for name in names.split())


def bits(prefix, names):
    return each(prefix, names, " | ")


NVML = Names(
    sources="nvidia*.[ch]",
    headers=["nvml.h"],
    library="libnvidia-ml.so",
    options=["-DNVML_NO_UNVERSIONED_FUNC_DEFS"],
    prefix="nv_",
    structures={
        "nv_memory": {"nvmlMemory_t": "total free used"},
        "nv_memory_2": {"nvmlMemory_v2_t": "version total reserved free used"},
        "nv_temperature": {"nvmlTemperature_v1_t": "version sensor=sensorType celsius=temperature"},
        "nv_rates": {"nvmlUtilization_t": "cores=gpu memory"},
        "nv_process": {
            "nvmlProcessInfo_v1_t": "pid bytes=usedGpuMemory",
            "nvmlProcessInfo_v2_t": "pid bytes=usedGpuMemory gpu_instance=gpuInstanceId "
            "compute_instance=computeInstanceId",
        },
        "nv_sample": {
            "nvmlProcessUtilizationSample_t": "pid microseconds=timeStamp cores=smUtil "
            "memory=memUtil encoder=encUtil decoder=decUtil"
        },
        "nv_event": {
            "nvmlEventData_t": "device type=eventType data=eventData gpu_instance=gpuInstanceId "
            "compute_instance=computeInstanceId"
        },
        "nv_pci": {
            "nvmlPciInfo_t": "short_bus_id=busIdLegacy domain bus slot=device "
            "device_and_vendor=pciDeviceId subsystem=pciSubSystemId bus_id=busId"
        },
        "nv_field": {
            "nvmlFieldValue_t": "id=fieldId scope=scopeId microseconds=timestamp "
            "latency=latencyUsec type=valueType status=nvmlReturn value"
        },
        "nv_gpm_support": {"nvmlGpmSupport_t": "version is_supported=isSupportedDevice"},
        "nv_gpm_metric": {
            "nvmlGpmMetric_t": "id=metricId status=nvmlReturn value names=metricInfo"
        },
        "nv_gpm_request": {
            "nvmlGpmMetricsGet_t": "version count=numMetrics earlier=sample1 later=sample2 "
            "metrics=metrics+"
        },
    },
    numbers={
        "READ_OK": "NVML_SUCCESS",
        "READ_UNSUPPORTED": "NVML_ERROR_NOT_SUPPORTED",
        "READ_DENIED": each("NVML_ERROR_", "NO_PERMISSION OPERATING_SYSTEM"),
        "READ_NO_SYMBOL": each("NVML_ERROR_", "FUNCTION_NOT_FOUND ARGUMENT_VERSION_MISMATCH"),
        "READ_LOST": "NVML_ERROR_GPU_IS_LOST",
        "READ_NEEDS_RESET": "NVML_ERROR_RESET_REQUIRED",
        "STATUS_NO_PERMISSION": "NVML_ERROR_NO_PERMISSION",
        "STATUS_NOT_FOUND": "NVML_ERROR_NOT_FOUND",
        "STATUS_NO_FUNCTION": "NVML_ERROR_FUNCTION_NOT_FOUND",
        "SENSOR_OF_CHIP": "NVML_TEMPERATURE_GPU",
        "CLOCK_OF_CORE": "NVML_CLOCK_SM",
        "CLOCK_OF_MEMORY": "NVML_CLOCK_MEM",
        "ECC_SINCE_LOAD": "NVML_VOLATILE_ECC",
        "XID_EVENTS": "nvmlEventTypeXidCriticalError",
        "MAX_NVLINKS": "MAX(MAX_NVLINKS, NVML_NVLINK_MAX_LINKS)",
        "NULL": "nvmlClocksEventReasonGpuIdle",
        '"power"': "nvmlClocksEventReasonSwPowerCap",
        '"thermal"': bits("nvmlClocksThrottleReason", "SwThermalSlowdown HwThermalSlowdown"),
        '"power_brake"': "nvmlClocksThrottleReasonHwPowerBrakeSlowdown",
        '"hardware"': "nvmlClocksThrottleReasonHwSlowdown",
        '"setting"': bits(
            "nvmlClocksEventReason", "ApplicationsClocksSetting SyncBoost DisplayClockSetting"
        ),
        "FIELD_MEMORY_TEMPERATURE": "NVML_FI_DEV_MEMORY_TEMP",
        "FIELD_ENERGY": "NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION",
        "FIELD_NVLINK_SENT": "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX",
        "FIELD_NVLINK_RECEIVED": "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX",
        "RECOVERY": "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION",
        "ROWS_CE": "NVML_FI_DEV_REMAPPED_COR",
        "ROWS_UE": "NVML_FI_DEV_REMAPPED_UNC",
        "ROWS_PENDING": "NVML_FI_DEV_REMAPPED_PENDING",
        "ROWS_FAILED": "NVML_FI_DEV_REMAPPED_FAILURE",
        "PAGES_CE": "NVML_FI_DEV_RETIRED_SBE",
        "PAGES_UE": "NVML_FI_DEV_RETIRED_DBE",
        "PAGES_PENDING": "NVML_FI_DEV_RETIRED_PENDING",
        "PCIE_REPLAYS": "NVML_FI_DEV_PCIE_REPLAY_COUNTER",
        "LINK_FLIT_CRC": "NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL",
        "LINK_DATA_CRC": "NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL",
        "LINK_REPLAYS": "NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL",
        "LINK_RECOVERIES": "NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL",
        "RESET_CARD": each("NVML_GPU_RECOVERY_ACTION_", "GPU_RESET DRAIN_AND_RESET"),
        "RESTART_MACHINE": "NVML_GPU_RECOVERY_ACTION_NODE_REBOOT",
        "RESTART_PROGRAM": "NVML_GPU_RECOVERY_ACTION_DRAIN_P2P",
        "CARD_BUSY": "NVML_GPM_METRIC_GRAPHICS_UTIL",
        "CARD_SM_ACTIVE": "NVML_GPM_METRIC_SM_UTIL",
        "CARD_TENSOR_ACTIVE": "NVML_GPM_METRIC_ANY_TENSOR_UTIL",
        "CARD_MEMORY_BANDWIDTH": "NVML_GPM_METRIC_DRAM_BW_UTIL",
        "CARD_PCIE_SENT": "NVML_GPM_METRIC_PCIE_TX_PER_SEC",
        "CARD_PCIE_RECEIVED": "NVML_GPM_METRIC_PCIE_RX_PER_SEC",
        "CARD_PEER_RECEIVED": "NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC",
        "CARD_PEER_SENT": "NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC",
    },
    own_numbers="NO_INSTANCE ALL_LINKS GB10_ID GPM_METRICS MIN_GPM_PERIOD MIB MAX_EVENTS_AT_ONCE "
    "OF_PROGRAM MAX_MIG_DEVICES",
)

MX_USE = "bus_id=bdfId gpu_id=gpuId bytes=gpuMemoryUsage"
MX_PROCESS = "pid=processId name=processName use_count=gpuNumber uses=processGpuInfo"

MXSML = Names(
    sources="metax.c",
    headers=["MxSml.h", "MxSmlMcm.h"],
    library="libmxsml.so",
    newest_functions="mxSmlGetClockInfo mxSmlGetTotalEnergyConsumption mxSmlGetMmaUsageToggle "
    "mxSmlGetHbmBandwidthUtilization",
    prefix="mx_",
    structures={
        "mx_device": {
            "mxSmlDeviceInfo_t": "id=deviceId unused=type bus_id=bdfId gpu_id=gpuId node_id=nodeId "
            "uuid brand mode name=deviceName"
        },
        "mx_rail": {
            "mxSmlBoardWayElectricInfo_t": "millivolts=voltage milliamperes=current "
            "milliwatts=power"
        },
        "mx_memory": {
            "mxSmlMemoryInfo_t": "visible_total=visVramTotal visible_used=visVramUse "
            "total=vramTotal used=vramUse host_total=xttTotal host_used=xttUse"
        },
        "mx_link": {"mxSmlPcieInfo_t": "gigatransfers=speed lanes=width"},
        "mx_throughput": {"mxSmlPcieThroughput_t": "received=rx sent=tx"},
        "mx_traffic": {
            "mxSmlMetaXLinkTrafficStat_t": "requests=requestTrafficStat "
            "responses=responseTrafficStat"
        },
        "mx_slice_memory": {"mxSmlSgpuMemoryInfo_t": "total used free"},
        "mx_ecc": {
            "mxSmlEccErrorCount_t": "sram_corrected=sramCE sram_uncorrected=sramUE "
            "dram_corrected=dramCE dram_uncorrected=dramUE retired_pages=retiredPage"
        },
        "mx_unavailable_reason": {
            "mxSmlDeviceUnavailableReasonInfo_t": "code=unavailableCode text=unavailableReason"
        },
        "mx_use": {
            "mxSmlProcessGpuInfo_t": MX_USE,
            "mxSmlProcessGpuInfo_v2_t": f"{MX_USE} die=dieId",
            "mxSmlProcessGpuInfo_v3_t": f"{MX_USE} die=dieId slice=sgpuId",
        },
        "mx_process": {
            "mxSmlProcessInfo_t": f"{MX_PROCESS}+",
            "mxSmlProcessInfo_v2_t": MX_PROCESS,
            "mxSmlProcessInfo_v3_t": MX_PROCESS,
        },
    },
    numbers={
        "READ_OK": "MXSML_Success",
        "READ_UNSUPPORTED": "MXSML_OperationNotSupport",
        "READ_DENIED": "MXSML_PermissionDenied",
        "READ_RESETTING": "MXSML_FlrNotReady",
        "USES_PER_PROCESS": "MAX_GPU_NUM_USED_BY_PROCESS",
        "BRAND_N": "MXSML_Brand_N",
        "SENSOR_HOTSPOT": "MXSML_Temperature_Hotspot",
        "SENSOR_HBM": "MXSML_Temperature_Hbm",
        "ENGINE_DLA": "MXSML_Usage_Dla",
        "ENGINE_XCORE": "MXSML_Usage_Xcore",
        "ENGINE_MATRIX": "MXSML_Usage_Mma",
        "CLOCK_OF_CORE": "MXSML_Clock_Type_Core",
        "CLOCK_OF_MEMORY": "MXSML_Clock_Type_Mem",
        "OLD_CLOCK_OF_N_CORE": "MXSML_Clock_Dla",
        "OLD_CLOCK_OF_N_MEMORY": "MXSML_Clock_Mc",
        "OLD_CLOCK_OF_CORE": "MXSML_Clock_Xcore",
        "OLD_CLOCK_OF_MEMORY": "MXSML_Clock_Mc0",
        "TRAFFIC_RECEIVED": "MXSML_MetaXLink_Input",
        "TRAFFIC_SENT": "MXSML_MetaXLink_Target",
        "VERSION_OF_BIOS": "MXSML_Version_Bios",
        "VERSION_OF_DRIVER": "MXSML_Version_Driver",
        "PORT_UP": "MXSML_Mxlk_Port_State_Up",
        "PORT_UNUSED_OPTICAL": "MXSML_Mxlk_Port_State_Down_Optical_NoUse",
        "PORT_UNUSED": "MXSML_Mxlk_Port_State_NoUse",
        "NULL": bits("mxsmlClocksThrottleReason", "Idle Dynamic"),
        '"power"': "mxsmlClocksThrottleReasonOverPower",
        '"thermal"': bits(
            "mxsmlClocksThrottleReason",
            "ChipOverTemperature VrOverTemperature HbmOverTemperature ThermalOverTemperature",
        ),
        '"power_brake"': "mxsmlClocksThrottleReasonPowerBrake",
        '"current"': bits("mxsmlClocksThrottleReason", "Pcc Didt"),
        '"setting"': "mxsmlClocksThrottleReasonApplicationsLimit",
    },
    own_numbers="FIRST_PF_INDEX MAX_DEVICES SPARE_PROCESSES MAX_DIES MAX_PORTS MAX_PROCESSORS "
    "MEGABYTE",
)

DC_CHIP = "type=chip_type name=chip_name version=chip_ver cores=aicore_cnt"

DCMI = Names(
    sources="ascend.c",
    headers=["dcmi_interface_api.h"],
    library="libdcmi.so",
    prefix="dc_",
    structures={
        "dc_chip": {
            "struct dcmi_chip_info": DC_CHIP,
            "struct dcmi_chip_info_v2": f"{DC_CHIP} product=npu_name",
        },
        "dc_pci": {
            "struct dcmi_pcie_info_all": "vendor=venderid subvendor=subvenderid device=deviceid "
            "subdevice=subdeviceid domain bus=bdf_busid slot=bdf_deviceid function=bdf_funcid"
        },
        "dc_hbm": {
            "struct dcmi_hbm_info": "total=memory_size megahertz=freq used=memory_usage "
            "celsius=temp bandwidth_percent=bandwith_util_rate"
        },
        "dc_ddr": {
            "struct dcmi_get_memory_info_stru": "total=memory_size available=memory_available "
            "megahertz=freq huge_page_size=hugepagesize huge_pages=hugepages_total "
            "free_huge_pages=hugepages_free percent=utiliza"
        },
        "dc_ecc": {
            "struct dcmi_ecc_info": "enabled=enable_flag single_bit=single_bit_error_cnt "
            "double_bit=double_bit_error_cnt lifetime_single_bit=total_single_bit_error_cnt "
            "lifetime_double_bit=total_double_bit_error_cnt "
            "single_bit_pages=single_bit_isolated_pages_cnt "
            "double_bit_pages=double_bit_isolated_pages_cnt"
        },
        "dc_die": {"struct dcmi_die_id": "id=soc_die"},
        "dc_packets": {"struct dcmi_hccs_statistic_info_u64": "sent=tx_cnt received=rx_cnt"},
        "dc_rating": {"struct dcmi_lp_power_info": "milliwatts=soc_rated_power"},
        "dc_ports": {
            "struct dcmi_hccs_lane_info": "used=hccs_port_pcs_bitmap states=pcs_lane_bitmap"
        },
        "dc_process": {"struct dcmi_proc_mem_info": "pid=proc_id bytes=proc_mem_usage"},
    },
    numbers={
        "STATUS_UNSUPPORTED": "DCMI_ERR_CODE_NOT_SUPPORT",
        "READ_OK": "DCMI_OK",
        "READ_UNSUPPORTED": "DCMI_ERR_CODE_INVALID_PARAMETER",
        "READ_DENIED": each("DCMI_ERR_CODE_", "OPER_NOT_PERMITTED NOT_SUPPORT_IN_CONTAINER"),
        "READ_LOST": "DCMI_ERR_CODE_DEVICE_NOT_EXIST",
        "MAX_BOARDS": "MAX_CARD_NUM",
        "LOAD_OF_AI_CORE": "DCMI_UTILIZATION_RATE_AICORE",
        "LOAD_OF_VECTOR_CORE": "DCMI_UTILIZATION_RATE_VECTORCORE",
        "LOAD_OVERALL": "DCMI_UTILIZATION_RATE_NPU",
        "LOAD_OF_CUBE": "DCMI_UTILIZATION_RATE_AICUBE",
        "VIRTUAL_DIE": "VDIE",
        "CLOCK_OF_DDR": "DCMI_FREQ_DDR",
        "CLOCK_OF_HBM": "DCMI_FREQ_HBM",
        "CLOCK_OF_AI_CORE": "DCMI_FREQ_AICORE_CURRENT_",
        "MEMORY_DDR": "DCMI_DEVICE_TYPE_DDR",
        "MEMORY_HBM": "DCMI_DEVICE_TYPE_HBM",
        "TOPIC_POWER": "DCMI_MAIN_CMD_LP",
        "SUBTOPIC_THROTTLE": "DCMI_LP_SUB_CMD_AICORE_FREQREDUC_CAUSE",
        "SUBTOPIC_RATING": "DCMI_LP_SUB_CMD_GET_POWER_INFO",
        "TOPIC_HCCS": "DCMI_MAIN_CMD_HCCS",
        "SUBTOPIC_LANES": "DCMI_HCCS_CMD_GET_LANE_INFO",
        "SUBTOPIC_PACKETS": "DCMI_HCCS_CMD_GET_STATISTIC_INFO_U64",
    },
    # The bits of ports and of throttle reasons are only in the manual.
    own_numbers="MAX_CHIPS_ON_BOARD MAX_PROCESSES MAX_ALARMS ALARMS_IN_NOTE MEBIBYTE ASCEND_310 "
    "HCCS_PACKET_BYTES FIRST_FAN PORT_SWITCHED_ON PORT_LANE_MODE "
    'NULL "power" "thermal" "power_brake" "current"',
)
