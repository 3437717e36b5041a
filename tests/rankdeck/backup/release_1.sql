-- MySQL dump 10.13  Distrib 8.4.2, for Linux (x86_64)
--
-- Host: 127.0.0.1    Database: rankdeck
-- ------------------------------------------------------
-- Server version	8.4.2

/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;

--
-- Table structure for table `aggregation`
--

DROP TABLE IF EXISTS `aggregation`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `aggregation` (
  `period` varchar(10) COLLATE utf8mb4_bin NOT NULL,
  `start_date` date NOT NULL,
  `position` bigint NOT NULL,
  `aggregated_at` datetime(6) NOT NULL,
  PRIMARY KEY (`period`,`start_date`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `aggregation`
--

LOCK TABLES `aggregation` WRITE;
/*!40000 ALTER TABLE `aggregation` DISABLE KEYS */;
/*!40000 ALTER TABLE `aggregation` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `audit_entry`
--

DROP TABLE IF EXISTS `audit_entry`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `audit_entry` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `changed_at` datetime(6) NOT NULL,
  `changed_by` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `action` varchar(40) COLLATE utf8mb4_bin NOT NULL,
  `target` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `old_value` longtext COLLATE utf8mb4_bin,
  `new_value` longtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `audit_entry`
--

LOCK TABLES `audit_entry` WRITE;
/*!40000 ALTER TABLE `audit_entry` DISABLE KEYS */;
INSERT INTO `audit_entry` VALUES (1,'2026-12-26 20:45:55.565962','import','update-products','2 products','{\"007\":null,\"8\":null}','{\"007\":{\"productName\":\"셔츠 \'slim\';\"},\"8\":{\"productName\":\"Mug\"}}');
/*!40000 ALTER TABLE `audit_entry` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `carry_over_rate`
--

DROP TABLE IF EXISTS `carry_over_rate`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `carry_over_rate` (
  `metric_date` date NOT NULL,
  `rate` decimal(7,6) NOT NULL,
  PRIMARY KEY (`metric_date`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `carry_over_rate`
--

LOCK TABLES `carry_over_rate` WRITE;
/*!40000 ALTER TABLE `carry_over_rate` DISABLE KEYS */;
/*!40000 ALTER TABLE `carry_over_rate` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `catalogue_product`
--

DROP TABLE IF EXISTS `catalogue_product`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `catalogue_product` (
  `product_id` varbinary(256) NOT NULL,
  `name` varchar(500) COLLATE utf8mb4_bin DEFAULT NULL,
  `brand` varchar(255) COLLATE utf8mb4_bin DEFAULT NULL,
  `category` varchar(255) COLLATE utf8mb4_bin DEFAULT NULL,
  `price` decimal(17,4) DEFAULT NULL,
  `active` tinyint(1) NOT NULL DEFAULT '1',
  `hidden` tinyint(1) NOT NULL DEFAULT '0',
  PRIMARY KEY (`product_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `catalogue_product`
--

LOCK TABLES `catalogue_product` WRITE;
/*!40000 ALTER TABLE `catalogue_product` DISABLE KEYS */;
INSERT INTO `catalogue_product` VALUES (0x303037,'셔츠 \'slim\';',NULL,NULL,NULL,1,0),(0x38,'Mug',NULL,NULL,NULL,1,0);
/*!40000 ALTER TABLE `catalogue_product` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `counted_day`
--

DROP TABLE IF EXISTS `counted_day`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `counted_day` (
  `metric_date` date NOT NULL,
  `position` bigint NOT NULL,
  PRIMARY KEY (`metric_date`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `counted_day`
--

LOCK TABLES `counted_day` WRITE;
/*!40000 ALTER TABLE `counted_day` DISABLE KEYS */;
INSERT INTO `counted_day` VALUES ('2026-04-13',2);
/*!40000 ALTER TABLE `counted_day` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `dead_letter`
--

DROP TABLE IF EXISTS `dead_letter`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `dead_letter` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `cause` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `reason` text COLLATE utf8mb4_bin NOT NULL,
  `payload` longblob NOT NULL,
  `topic` varchar(249) COLLATE utf8mb4_bin NOT NULL,
  `topic_id` varchar(40) COLLATE utf8mb4_bin NOT NULL,
  `partition_id` int NOT NULL,
  `kafka_offset` bigint NOT NULL,
  `record_time` bigint NOT NULL,
  `rejected_at` datetime(6) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_cause` (`cause`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `dead_letter`
--

LOCK TABLES `dead_letter` WRITE;
/*!40000 ALTER TABLE `dead_letter` DISABLE KEYS */;
/*!40000 ALTER TABLE `dead_letter` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `event_batch`
--

DROP TABLE IF EXISTS `event_batch`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `event_batch` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `position` bigint NOT NULL,
  `applied_at` datetime(6) NOT NULL,
  `import_id` bigint DEFAULT NULL,
  `event_count` int NOT NULL,
  `first_at` bigint NOT NULL,
  `last_at` bigint NOT NULL,
  `events` longblob NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_position` (`position`),
  KEY `by_source` (`import_id`,`applied_at`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `event_batch`
--

LOCK TABLES `event_batch` WRITE;
/*!40000 ALTER TABLE `event_batch` DISABLE KEYS */;
INSERT INTO `event_batch` VALUES (1,1,'2026-12-26 20:45:55.527070',1,3,1776043800000000,1776043920000000,0x28B52FFD2095CD0300B406939CC41027C35E6E9373877F29E562464E46497EA16100CF00064F4D6BCDF600CE010EE4B29193A33030370100C0C0C2C0C0C09CC41096172B4C53372CD10FADDC821BFE0318A1626F617DCAEC17F4B8159D486CA352209A0FC2D5A1630172F504A1380100C0C0C2C0C0C0040080467005501D52311505);
/*!40000 ALTER TABLE `event_batch` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `event_handled`
--

DROP TABLE IF EXISTS `event_handled`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `event_handled` (
  `event_key` binary(16) NOT NULL,
  `position` bigint NOT NULL,
  PRIMARY KEY (`event_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `event_handled`
--

LOCK TABLES `event_handled` WRITE;
/*!40000 ALTER TABLE `event_handled` DISABLE KEYS */;
INSERT INTO `event_handled` VALUES (0x27C35E6E9373877F29E562464E46497E,1),(0x96172B4C53372CD10FADDC821BFE0318,1),(0xCAEC17F4B8159D486CA352209A0FC2D5,1);
/*!40000 ALTER TABLE `event_handled` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `formula_version`
--

DROP TABLE IF EXISTS `formula_version`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `formula_version` (
  `name` varchar(40) COLLATE utf8mb4_bin NOT NULL,
  `version` int NOT NULL,
  `weights` text COLLATE utf8mb4_bin,
  `changed_at` datetime(6) NOT NULL,
  `changed_by` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  PRIMARY KEY (`name`,`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `formula_version`
--

LOCK TABLES `formula_version` WRITE;
/*!40000 ALTER TABLE `formula_version` DISABLE KEYS */;
INSERT INTO `formula_version` VALUES ('default',1,'{\"view\":0.1,\"like\":0.2,\"cart\":0,\"order\":0,\"unit\":0,\"amount\":0.7,\"amountUnit\":10000,\"logAmount\":0,\"carryOver\":0.1}','2026-12-26 20:45:55.468022','migrate');
/*!40000 ALTER TABLE `formula_version` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `import_run`
--

DROP TABLE IF EXISTS `import_run`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `import_run` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `files` mediumtext COLLATE utf8mb4_bin NOT NULL,
  `started_at` datetime(6) NOT NULL,
  `finished_at` datetime(6) DEFAULT NULL,
  `applied` bigint NOT NULL DEFAULT '0',
  `duplicate` bigint NOT NULL DEFAULT '0',
  `ignored` bigint NOT NULL DEFAULT '0',
  `rejected` bigint NOT NULL DEFAULT '0',
  `unpriced` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `import_run`
--

LOCK TABLES `import_run` WRITE;
/*!40000 ALTER TABLE `import_run` DISABLE KEYS */;
INSERT INTO `import_run` VALUES (1,'[\"a.csv\"]','2026-12-26 20:45:55.497229','2026-12-26 20:45:55.568984',3,0,0,0,0);
/*!40000 ALTER TABLE `import_run` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `journal`
--

DROP TABLE IF EXISTS `journal`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `journal` (
  `position` bigint NOT NULL,
  `nonce` bigint NOT NULL,
  `written_at` datetime(6) NOT NULL,
  `count_rows` int NOT NULL,
  `body` longblob NOT NULL,
  PRIMARY KEY (`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `journal`
--

LOCK TABLES `journal` WRITE;
/*!40000 ALTER TABLE `journal` DISABLE KEYS */;
INSERT INTO `journal` VALUES (0,6982483287713237661,'2026-12-26 20:45:55.477135',0,0x28B52FFD20021100007B7D),(1,118475429984452639,'2026-12-26 20:45:55.526019',2,0x28B52FFD2043D5010014037B22636F756E7473223A7B223137373533323636223A7B22303037223A5B322C305D2C2238223A5B302C312C305D7D7D7D020080A4B4B927),(2,4012361310735750248,'2026-12-26 20:45:55.564564',0,0x28B52FFD206755020004047B2270726F6475637473223A5B5B22303037222C22EC8594ECB8A02027736C696D273B222C6E756C6C747275652C66616C73655D2C5B2238222C224D75675D7D020093622C304A19);
/*!40000 ALTER TABLE `journal` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `kafka_offset`
--

DROP TABLE IF EXISTS `kafka_offset`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `kafka_offset` (
  `topic` varchar(249) COLLATE utf8mb4_bin NOT NULL,
  `partition_id` int NOT NULL,
  `topic_id` varchar(40) COLLATE utf8mb4_bin NOT NULL,
  `next_offset` bigint NOT NULL,
  `deleted_unread` bigint NOT NULL DEFAULT '0',
  `moved_at` datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
  PRIMARY KEY (`topic`,`partition_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `kafka_offset`
--

LOCK TABLES `kafka_offset` WRITE;
/*!40000 ALTER TABLE `kafka_offset` DISABLE KEYS */;
/*!40000 ALTER TABLE `kafka_offset` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `metric_fold`
--

DROP TABLE IF EXISTS `metric_fold`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `metric_fold` (
  `id` tinyint NOT NULL,
  `position` bigint NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `metric_fold`
--

LOCK TABLES `metric_fold` WRITE;
/*!40000 ALTER TABLE `metric_fold` DISABLE KEYS */;
INSERT INTO `metric_fold` VALUES (1,1);
/*!40000 ALTER TABLE `metric_fold` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `mv_product_rank_monthly`
--

DROP TABLE IF EXISTS `mv_product_rank_monthly`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `mv_product_rank_monthly` (
  `month_start_date` date NOT NULL,
  `rank_position` int NOT NULL,
  `product_id` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `total_score` decimal(46,6) NOT NULL,
  `views` bigint NOT NULL,
  `likes` bigint NOT NULL,
  `carts` bigint NOT NULL,
  `order_lines` bigint NOT NULL,
  `units` bigint NOT NULL,
  `revenue` decimal(33,4) NOT NULL,
  `log_amount` decimal(26,6) NOT NULL,
  `aggregated_at` datetime(6) NOT NULL,
  PRIMARY KEY (`month_start_date`,`rank_position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `mv_product_rank_monthly`
--

LOCK TABLES `mv_product_rank_monthly` WRITE;
/*!40000 ALTER TABLE `mv_product_rank_monthly` DISABLE KEYS */;
/*!40000 ALTER TABLE `mv_product_rank_monthly` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `mv_product_rank_weekly`
--

DROP TABLE IF EXISTS `mv_product_rank_weekly`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `mv_product_rank_weekly` (
  `week_start_date` date NOT NULL,
  `rank_position` int NOT NULL,
  `product_id` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `total_score` decimal(46,6) NOT NULL,
  `views` bigint NOT NULL,
  `likes` bigint NOT NULL,
  `carts` bigint NOT NULL,
  `order_lines` bigint NOT NULL,
  `units` bigint NOT NULL,
  `revenue` decimal(33,4) NOT NULL,
  `log_amount` decimal(26,6) NOT NULL,
  `aggregated_at` datetime(6) NOT NULL,
  PRIMARY KEY (`week_start_date`,`rank_position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `mv_product_rank_weekly`
--

LOCK TABLES `mv_product_rank_weekly` WRITE;
/*!40000 ALTER TABLE `mv_product_rank_weekly` DISABLE KEYS */;
/*!40000 ALTER TABLE `mv_product_rank_weekly` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `operator_job`
--

DROP TABLE IF EXISTS `operator_job`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `operator_job` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `kind` varchar(30) COLLATE utf8mb4_bin NOT NULL,
  `params` mediumtext COLLATE utf8mb4_bin NOT NULL,
  `state` varchar(10) COLLATE utf8mb4_bin NOT NULL,
  `progress` double NOT NULL DEFAULT '0',
  `checkpoint` mediumtext COLLATE utf8mb4_bin,
  `result` mediumtext COLLATE utf8mb4_bin,
  `error` text COLLATE utf8mb4_bin,
  `owner` varchar(32) COLLATE utf8mb4_bin DEFAULT NULL,
  `requested_by` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `created_at` datetime(6) NOT NULL,
  `started_at` datetime(6) DEFAULT NULL,
  `finished_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_state` (`state`),
  KEY `by_kind` (`kind`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `operator_job`
--

LOCK TABLES `operator_job` WRITE;
/*!40000 ALTER TABLE `operator_job` DISABLE KEYS */;
/*!40000 ALTER TABLE `operator_job` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `pipeline_sample`
--

DROP TABLE IF EXISTS `pipeline_sample`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `pipeline_sample` (
  `sampled_at` datetime(6) NOT NULL,
  `applied` bigint NOT NULL,
  `duplicate` bigint NOT NULL,
  `ignored` bigint NOT NULL,
  `rejected` bigint NOT NULL,
  `lag_messages` bigint DEFAULT NULL,
  PRIMARY KEY (`sampled_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `pipeline_sample`
--

LOCK TABLES `pipeline_sample` WRITE;
/*!40000 ALTER TABLE `pipeline_sample` DISABLE KEYS */;
/*!40000 ALTER TABLE `pipeline_sample` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `process_heartbeat`
--

DROP TABLE IF EXISTS `process_heartbeat`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `process_heartbeat` (
  `id` varchar(32) COLLATE utf8mb4_bin NOT NULL,
  `role` varchar(20) COLLATE utf8mb4_bin NOT NULL,
  `host` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `pid` int NOT NULL,
  `started_at` datetime(6) NOT NULL,
  `seen_at` datetime(6) NOT NULL,
  `details` mediumtext COLLATE utf8mb4_bin NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `process_heartbeat`
--

LOCK TABLES `process_heartbeat` WRITE;
/*!40000 ALTER TABLE `process_heartbeat` DISABLE KEYS */;
/*!40000 ALTER TABLE `process_heartbeat` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `product_metric_hourly`
--

DROP TABLE IF EXISTS `product_metric_hourly`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `product_metric_hourly` (
  `metric_hour` datetime NOT NULL,
  `product_id` varbinary(256) NOT NULL,
  `views` bigint NOT NULL DEFAULT '0',
  `likes` bigint NOT NULL DEFAULT '0',
  `carts` bigint NOT NULL DEFAULT '0',
  `order_lines` bigint NOT NULL DEFAULT '0',
  `units` bigint NOT NULL DEFAULT '0',
  `revenue` decimal(31,4) NOT NULL DEFAULT '0.0000',
  `log_amount` decimal(24,6) NOT NULL DEFAULT '0.000000',
  PRIMARY KEY (`metric_hour`,`product_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `product_metric_hourly`
--

LOCK TABLES `product_metric_hourly` WRITE;
/*!40000 ALTER TABLE `product_metric_hourly` DISABLE KEYS */;
INSERT INTO `product_metric_hourly` VALUES ('2026-04-13 10:00:00',0x303037,2,0,0,0,0,0.0000,0.000000),('2026-04-13 10:00:00',0x38,0,1,0,0,0,0.0000,0.000000);
/*!40000 ALTER TABLE `product_metric_hourly` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `product_metrics_daily`
--

DROP TABLE IF EXISTS `product_metrics_daily`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `product_metrics_daily` (
  `metric_date` date NOT NULL,
  `product_id` varbinary(256) NOT NULL,
  `views` bigint NOT NULL DEFAULT '0',
  `likes` bigint NOT NULL DEFAULT '0',
  `carts` bigint NOT NULL DEFAULT '0',
  `order_lines` bigint NOT NULL DEFAULT '0',
  `units` bigint NOT NULL DEFAULT '0',
  `revenue` decimal(31,4) NOT NULL DEFAULT '0.0000',
  `log_amount` decimal(24,6) NOT NULL DEFAULT '0.000000',
  PRIMARY KEY (`metric_date`,`product_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `product_metrics_daily`
--

LOCK TABLES `product_metrics_daily` WRITE;
/*!40000 ALTER TABLE `product_metrics_daily` DISABLE KEYS */;
INSERT INTO `product_metrics_daily` VALUES ('2026-04-13',0x303037,2,0,0,0,0,0.0000,0.000000),('2026-04-13',0x38,0,1,0,0,0,0.0000,0.000000);
/*!40000 ALTER TABLE `product_metrics_daily` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `publisher_lease`
--

DROP TABLE IF EXISTS `publisher_lease`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `publisher_lease` (
  `id` tinyint NOT NULL,
  `owner` varchar(32) COLLATE utf8mb4_bin NOT NULL,
  `expires_at` datetime(6) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `publisher_lease`
--

LOCK TABLES `publisher_lease` WRITE;
/*!40000 ALTER TABLE `publisher_lease` DISABLE KEYS */;
INSERT INTO `publisher_lease` VALUES (1,'','1970-01-01 00:00:00.000000');
/*!40000 ALTER TABLE `publisher_lease` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `rankdeck_ledger`
--

DROP TABLE IF EXISTS `rankdeck_ledger`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `rankdeck_ledger` (
  `id` tinyint NOT NULL,
  `schema_version` int NOT NULL,
  `timezone` varchar(64) COLLATE utf8mb4_bin DEFAULT NULL,
  `position` bigint NOT NULL DEFAULT '0',
  `applied` bigint NOT NULL DEFAULT '0',
  `duplicate` bigint NOT NULL DEFAULT '0',
  `ignored` bigint NOT NULL DEFAULT '0',
  `rejected` bigint NOT NULL DEFAULT '0',
  `unpriced` bigint NOT NULL DEFAULT '0',
  `remembered` bigint NOT NULL DEFAULT '0',
  `recent_duplicates` mediumtext COLLATE utf8mb4_bin,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `rankdeck_ledger`
--

LOCK TABLES `rankdeck_ledger` WRITE;
/*!40000 ALTER TABLE `rankdeck_ledger` DISABLE KEYS */;
INSERT INTO `rankdeck_ledger` VALUES (1,1,'Asia/Seoul',2,3,0,0,0,0,3,NULL);
/*!40000 ALTER TABLE `rankdeck_ledger` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `schedule_run`
--

DROP TABLE IF EXISTS `schedule_run`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `schedule_run` (
  `kind` varchar(30) COLLATE utf8mb4_bin NOT NULL,
  `due_at` datetime(6) NOT NULL,
  PRIMARY KEY (`kind`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `schedule_run`
--

LOCK TABLES `schedule_run` WRITE;
/*!40000 ALTER TABLE `schedule_run` DISABLE KEYS */;
/*!40000 ALTER TABLE `schedule_run` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Table structure for table `shop_note`
--

DROP TABLE IF EXISTS `shop_note`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `shop_note` (
  `id` int NOT NULL,
  `note` text,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `shop_note`
--

LOCK TABLES `shop_note` WRITE;
/*!40000 ALTER TABLE `shop_note` DISABLE KEYS */;
INSERT INTO `shop_note` VALUES (1,'as dumped');
/*!40000 ALTER TABLE `shop_note` ENABLE KEYS */;
UNLOCK TABLES;
/*!50003 SET @saved_cs_client      = @@character_set_client */ ;
/*!50003 SET @saved_cs_results     = @@character_set_results */ ;
/*!50003 SET @saved_col_connection = @@collation_connection */ ;
/*!50003 SET character_set_client  = utf8mb4 */ ;
/*!50003 SET character_set_results = utf8mb4 */ ;
/*!50003 SET collation_connection  = utf8mb4_0900_ai_ci */ ;
/*!50003 SET @saved_sql_mode       = @@sql_mode */ ;
/*!50003 SET sql_mode              = 'STRICT_ALL_TABLES' */ ;
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=`rankdeck`@`127.0.0.1`*/ /*!50003 TRIGGER `shop_noted` AFTER INSERT ON `shop_note` FOR EACH ROW BEGIN
SET @a = 1;
INSERT INTO `carry_over_rate` VALUES ('2026-01-01', 0);
END */;;
DELIMITER ;
/*!50003 SET sql_mode              = @saved_sql_mode */ ;
/*!50003 SET character_set_client  = @saved_cs_client */ ;
/*!50003 SET character_set_results = @saved_cs_results */ ;
/*!50003 SET collation_connection  = @saved_col_connection */ ;

--
-- Temporary view structure for view `shop_top`
--

DROP TABLE IF EXISTS `shop_top`;
/*!50001 DROP VIEW IF EXISTS `shop_top`*/;
SET @saved_cs_client     = @@character_set_client;
/*!50503 SET character_set_client = utf8mb4 */;
/*!50001 CREATE VIEW `shop_top` AS SELECT 
 1 AS `product_id`*/;
SET character_set_client = @saved_cs_client;

--
-- Table structure for table `voided_batch`
--

DROP TABLE IF EXISTS `voided_batch`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `voided_batch` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `job_id` bigint NOT NULL,
  `voided_at` datetime(6) NOT NULL,
  `import_id` bigint DEFAULT NULL,
  `events` longblob NOT NULL,
  PRIMARY KEY (`id`),
  KEY `by_job` (`job_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

--
-- Dumping data for table `voided_batch`
--

LOCK TABLES `voided_batch` WRITE;
/*!40000 ALTER TABLE `voided_batch` DISABLE KEYS */;
/*!40000 ALTER TABLE `voided_batch` ENABLE KEYS */;
UNLOCK TABLES;

--
-- Final view structure for view `shop_top`
--

/*!50001 DROP VIEW IF EXISTS `shop_top`*/;
/*!50001 SET @saved_cs_client          = @@character_set_client */;
/*!50001 SET @saved_cs_results         = @@character_set_results */;
/*!50001 SET @saved_col_connection     = @@collation_connection */;
/*!50001 SET character_set_client      = utf8mb4 */;
/*!50001 SET character_set_results     = utf8mb4 */;
/*!50001 SET collation_connection      = utf8mb4_0900_ai_ci */;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`rankdeck`@`127.0.0.1` SQL SECURITY DEFINER */
/*!50001 VIEW `shop_top` AS select `mv_product_rank_weekly`.`product_id` AS `product_id` from `mv_product_rank_weekly` */;
/*!50001 SET character_set_client      = @saved_cs_client */;
/*!50001 SET character_set_results     = @saved_cs_results */;
/*!50001 SET collation_connection      = @saved_col_connection */;
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;

/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

-- Dump completed on 2026-12-26 20:45:55
